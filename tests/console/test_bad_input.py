"""A bad address or a store that is down gets a page that says so."""

from urllib.parse import urlsplit

import pytest

from tygel.store.database import StoreUnreachable

NAMES = ("agent", "name", "environment", "q", "id", "result", "source", "was_prompt_version", "path", "self", "changes")
ODD_TEXTS = ("", "%00", "%FF%ED%A0%80", "'%5C%22%25(x)s%7B0%7D", "9" * 3000)


def test_odd_text_in_any_parameter_gives_no_error_of_ours(site, pages):
    for path in {urlsplit(address).path for address in pages if "/triggers/" not in address} | {"/signin"}:
        for text in ODD_TEXTS:
            answer = site.page(f"{path}?" + "&".join(f"{name}={text}" for name in NAMES))
            assert answer.status_code in (200, 400, 404), (path, text[:40])
            assert answer.headers["content-type"].startswith("text/html")


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("/?period=forever", 400, "Period: input should be"),
        ("/?page=0", 400, "Page: input should be"),
        (f"/threats?page={10**30}", 400, "Page: input should be"),
        ("/triggers?show=some", 400, "Show: input should be"),
        ("/agent", 400, "Name: field required"),
        ("/agent?name=nobody", 404, "No agent"),
        ("/compare?agent=support", 400, "Name the version"),
        ("/compare?agent=support&was_prompt_version=p-0", 404, "No run or evaluation"),
        ("/triggers/%3Cb%3E%00", 404, "No trigger"),
        ("/?page=999", 200, "steady"),
        ("/threats?page=999", 200, "south-pattern_id"),
    ],
)
def test_a_bad_address_is_explained(site, address, status, said):
    answer = site.page(address)
    assert (answer.status_code, said in answer.text) == (status, True)


def test_a_trigger_can_be_read_while_the_store_is_down(site, monkeypatch):
    def fail(sql):
        raise StoreUnreachable("ClickHouse: it is down")

    monkeypatch.setattr(site.database, "table", fail)
    trigger = site.trigger("doubled")
    for address in ("/", f"/triggers/{trigger.id}", "/agent?name=support"):
        answer = site.page(address)
        assert (answer.status_code, "ClickHouse is not available" in answer.text) == (503, True)
    assert "Roll back to prompt p-7" in site.page(f"/triggers/{trigger.id}").text
    assert site.page("/triggers").status_code == 200
