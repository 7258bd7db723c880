import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test keeps to agents of its own."""
    shared = Server(tmp_path_factory.mktemp("intake")).start()
    yield shared
    shared.kill()
