from tests.ladder.routes import address, routes_of
from tests.ladder.support import REVOKE, policy
from tests.support.api import OWNER_TOKEN, URL, bearer

# What browsers send, from the newest to those without Fetch Metadata.
FOREIGN = [
    {"origin": "https://other.test", "sec-fetch-site": "cross-site", "sec-fetch-dest": "empty"},
    {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
    {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    {"origin": "http://127.0.0.1:3000", "sec-fetch-site": "same-site"},
    {"origin": "http://127.0.0.1:3000"},
    {"origin": "http://127.0.0.1:8750.other.test"},
    {"origin": "null"},
]
# A name that its owner has pointed at 127.0.0.1 is the same origin to the browser.
REBOUND = [
    {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    for host in ("other.test:8750", "127.0.0.1.other.test:8750", "localhost.other.test", "[")
]
PROBES = {"/healthz", "/readyz"}


def test_a_page_on_another_origin_can_neither_read_nor_write_any_route(new_api):
    api = new_api(policy())
    api.http.cookies.set("tygel_token", OWNER_TOKEN)
    for (method, path), parameters in routes_of(api.app).items():
        url, query = address(path, parameters, {})
        for headers in FOREIGN + REBOUND if path not in PROBES else ():
            answer = api.http.request(method, url, params=query, headers=headers)
            assert answer.status_code == 403, (path, headers)
    preflight = api.http.options(REVOKE, headers={**FOREIGN[0], "access-control-request-method": "POST"})
    assert not [name for name in preflight.headers if name.startswith("access-control")]


def test_a_rebound_page_gains_nothing_by_inventing_a_token(new_api):
    api = new_api(policy())
    for header in ("", "Bearer", "Bearer guess"):
        assert api.http.get("/v1/triggers", headers={**REBOUND[0], "authorization": header}).status_code in (401, 403)


def test_the_console_links_from_elsewhere_and_programs_still_work(new_api):
    api = new_api(policy())
    for headers in [
        {"origin": URL, "sec-fetch-site": "same-origin"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"host": "localhost:8750"},
        {"host": "[::1]:8750"},
        {"host": "tygel.internal", **bearer(OWNER_TOKEN)},
    ]:
        assert api.http.get("/v1/triggers", headers=headers).status_code == 200, headers
    form = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert api.http.post("/v1/events", json=[], headers=form).status_code == 403
