"""No request gives a 500. TYGEL_TEST_EXAMPLES=200 makes the search a long one."""

import os

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis import GenerationMode

from tests.ladder.routes import address, life_of, routes_of
from tests.ladder.support import HIJACKED, policy
from tests.support.api import OWNER_TOKEN, bearer
from tygel.events.types import CONFIGURATION_KEYS

EXAMPLES = int(os.environ.get("TYGEL_TEST_EXAMPLES", "3"))
ODD = ["\0'\\{x}%s\ud7ff", "9" * 30, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]


@pytest.fixture(scope="module")
def api(new_api):
    api = new_api(policy(HIJACKED), now=1_000)
    api.send(*life_of(1_000, "own", agent="hr", tenant="nordic"))
    api.look()
    return api


def test_no_request_made_from_the_reference_gives_a_server_error(api):
    schema = schemathesis.openapi.from_dict(api.read("/openapi.json"))
    schema.app, statuses = api.app, set()
    for found in schema.get_all_operations():
        operation = found.ok()

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(operation.as_strategy(GenerationMode.POSITIVE) | operation.as_strategy(GenerationMode.NEGATIVE))
        def answers(case):
            answer = case.call(headers=bearer(OWNER_TOKEN))
            assert answer.status_code < 500, answer.text
            statuses.add(answer.status_code)

        answers()
    assert {200, 422} <= statuses, "the requests should reach the routes"


def test_no_odd_value_of_any_parameter_gives_a_server_error(api):
    """Generated requests seldom name anything that exists. These do, in all parameters but one."""
    id = api.triggers[0].id
    real = {"agent": "hr", "name": "hr", "a": "hr", "b": "hr", "id": id, "trigger_id": id, "run_id": "own-run"}
    tried = set()
    for (method, path), parameters in routes_of(api.app).items():
        # The keys of a configuration are all read alike.
        for name in parameters.keys() - CONFIGURATION_KEYS[1:] if method == "GET" else ():
            for value in ODD if name in ("at", "since", "until") else ODD[:2]:
                url, query = address(path, parameters, {**real, name: value}, [name])
                answer = api.get(url, **query)
                assert answer.status_code < 500, (url, query, answer.text)
                tried.add(path)
    assert {"/v1/autonomy", "/agent", "/v1/export"} <= tried


@pytest.mark.parametrize(
    "body",
    [b"[" * 100_000, b"\xff\xfe{", b'{"reason": "\\ud800", "scope": {"\\ud800": "\\udc00"}}', b"NaN", b"1" * 10_000],
    ids=["deep", "not UTF-8", "half a character", "NaN", "long number"],
)
def test_a_broken_body_is_refused_on_every_route(api, body):
    headers = {"content-type": "application/json", **bearer(OWNER_TOKEN)}
    for (method, path), parameters in routes_of(api.app).items():
        if method == "POST":
            answer = api.http.post(address(path, parameters, {"key": "autonomy"})[0], content=body, headers=headers)
            assert answer.status_code < 500, (path, answer.text)
