"""An open page keeps up, and says so when it cannot. The tests move the browser's clock."""

from playwright.sync_api import expect

from tests.console.world import NOW
from tests.support.events import at, hijack, run


def wait_for(page, selector):
    """The clock stands still while the page is fetched, so a slow answer neither times out nor puts off the next."""
    page.clock.fast_forward(6000)
    expect(page.locator(selector)).to_be_visible()


def test_a_page_refreshes_itself_and_keeps_what_was_typed(empty_site, new_tab):
    tab = new_tab(empty_site)
    tab.page.clock.install(time=at(0))
    tab.page.clock.pause_at(at(NOW))
    page = tab.open("/")
    expect(page.locator("h1")).to_have_text("No agent has reported yet")

    empty_site.send(run("r-1", NOW - 5))
    empty_site.look()
    wait_for(page, "#agents")
    page.get_by_label("Find an agent").fill("half a wo")

    empty_site.send(hijack("r-1", NOW - 4))
    empty_site.look()
    wait_for(page, ".trigger.bad")
    expect(page).to_have_title("(1) Fleet · Tygel")
    expect(page.get_by_label("Find an agent")).to_be_focused()
    expect(page.get_by_label("Find an agent")).to_have_value("half a wo")

    page.get_by_role("button", name="Pause refreshing").click()
    expect(page.locator("#stale")).to_contain_text("Paused. This page is from")
    empty_site.close()
    page.get_by_role("button", name="Pause refreshing").click()
    expect(page.locator("#stale")).to_contain_text("Tygel is not answering. This page is from")
    expect(page.locator(".trigger.bad")).to_be_visible()
