"""Chromium, and a tab that notes what its pages ask for and complain of."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.parts import program

PATIENCE_MS = 60_000
_NO_CALLING_HOME = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_NO_CALLING_HOME.split())
        yield browser
        browser.close()


class Tab:
    def __init__(self, browser, url, token=None, **options):
        self.context = browser.new_context(base_url=url, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        if token:
            self.context.add_cookies([{"name": "tygel_token", "value": token, "url": url}])
        self.page = self.context.new_page()
        self.requests, self.complaints = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("console", lambda said: said.type == "error" and self.complaints.append(said.text))

    def open(self, address, status=200):
        assert self.page.goto(address).status == status, address
        return self.page
