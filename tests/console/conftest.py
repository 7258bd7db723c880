import pytest

from tests.console.world import NOW, POLICY, SECRETS, Site, populate, walk
from tests.support.api import OWNER_TOKEN
from tests.support.browser import Tab, chromium
from tygel.store.database import Database


@pytest.fixture(scope="package")
def site(engine_folder):
    """Shared, so a test must leave it as it was."""
    database = Database.embedded(engine_folder, "console")
    with pytest.MonkeyPatch.context() as environment:
        for name, secret in SECRETS.items():
            environment.setenv(name, secret)
        site = Site(database, POLICY, NOW)
        try:
            populate(site)
            yield site
        finally:
            site.close()
    database.run("DROP DATABASE console SYNC")
    database.close()


@pytest.fixture
def empty_site(database):
    site = Site(database, "", NOW)
    yield site
    site.close()


@pytest.fixture(scope="package")
def pages(site):
    return walk(site)


@pytest.fixture(scope="module")
def browser():
    """While Playwright is open its event loop runs in this thread, and no other test could start one."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(browser):
    tabs = []

    def new(site, token=OWNER_TOKEN, **options):
        tabs.append(Tab(browser, site.public_url, token, **options))
        return tabs[-1]

    yield new
    for tab in tabs:
        tab.context.close()
