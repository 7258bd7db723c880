"""Who may see what."""

import re
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from tests.console.world import SECRETS, walk
from tests.support.api import OWNER_TOKEN
from tygel.console.links import trigger_url


def foreign_in(text):
    return set(re.findall(r"south-\w+|marquee", text))


def test_without_the_read_role_no_page_shows_anything(site, pages):
    for address in pages:
        answers = site.http.get(address), site.page(address, "wrong"), site.page(address, SECRETS["SENDER"])
        assert [answer.status_code for answer in answers] == [401, 401, 403], address
        assert all(foreign_in(answer.text) <= foreign_in(unquote(address)) for answer in answers), address


@pytest.mark.parametrize("reader", ["NORTH", "ONE_AGENT"])
def test_a_narrowed_reader_sees_their_own_and_nothing_of_another(site, pages, reader):
    own = walk(site, SECRETS[reader])
    assert {address: (a.status_code, foreign_in(a.text)) for address, a in own.items()} == dict.fromkeys(
        own, (200, set())
    )
    assert "p-8" in own["/"].text
    for address in pages.keys() - own.keys():
        answer = site.page(address, SECRETS[reader])
        assert answer.status_code in (200, 403, 404), address
        assert foreign_in(answer.text) <= foreign_in(unquote(address)), address


def test_a_tenant_is_told_that_a_wider_cap_holds_it_but_not_why(site, new_tab):
    page = new_tab(site, SECRETS["NORTH"]).open("/")
    expect(page.locator("#agents tr", has_text="shared").locator("[data-label=Level]")).to_have_text("shadow")
    expect(page.locator("#attention")).to_contain_text("your token does not cover")
    assert site.page(trigger_url(site.trigger("hijacked", agent="shared").id), SECRETS["NORTH"]).status_code == 404


def test_signing_in_leads_to_the_page_asked_for_and_signing_out_ends_it(site, new_tab):
    tab = new_tab(site, token=None)
    address = trigger_url(site.trigger("doubled").id)
    page = tab.open(address, 401)
    for token, heading in (("wrong", "Sign in"), (OWNER_TOKEN, "support")):
        page.get_by_label("A token").fill(token)
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_contain_text(heading)
    assert page.url == f"{site.public_url}/{address}"
    assert page.evaluate("document.cookie") == ""
    assert not any(OWNER_TOKEN in url for url in tab.requests)

    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    tab.open(address, 401)


@pytest.mark.parametrize("back", ["//elsewhere.invalid", "https://elsewhere.invalid", "/\\x", "javascript:x", "a\r\nb"])
def test_signing_in_leads_to_no_other_site(site, back):
    answer = site.http.post("/signin", data={"token": OWNER_TOKEN, "back": back})
    site.http.cookies.clear()
    assert (answer.status_code, answer.headers["location"]) == (303, "./")
