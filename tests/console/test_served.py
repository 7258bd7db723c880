from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.events import hijack, run
from tests.support.receiver import HOOK_ENV
from tests.support.server import eventually


def test_the_url_in_a_hook_opens_the_triggers_page(serve, new_receiver, browser):
    receiver = new_receiver()
    server = serve(f"hooks: [{receiver.hook()}]", HOOK_ENV)
    now = datetime.now(UTC)
    server.send(run("r-1", now), hijack("r-1", now))
    trigger = eventually(lambda: receiver.messages)[0]["data"]
    with browser.new_context() as context:
        page = context.new_page()
        eventually(lambda: page.goto(trigger["url"]) and "gateway: delivered" in page.inner_text("#deliveries"))
        expect(page.locator("#what")).to_contain_text(trigger["summary"])
        expect(page.locator("#what")).to_contain_text("Writes are denied")
