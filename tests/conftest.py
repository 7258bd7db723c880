import itertools
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tests.support.clickhouse import RealClickHouse, on_server
from tests.support.receiver import Receiver
from tests.support.server import ROOT, Server
from tygel.judge.presence import blindness
from tygel.judge.rates import lane
from tygel.store.database import Database

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
_numbers = itertools.count()
# Commands that run in this process would wrap their tables to it.
os.environ.pop("COLUMNS", None)

# Workers take files in this order, and then the rest by name, which keeps the heavy ones apart.
LONGEST = ("cluster/test_faults.py", "test_docs.py", "test_install.py")


def pytest_collection_modifyitems(items):
    places = {ROOT / "tests" / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="session", autouse=True)
def steady_stopwatch():
    """These rest for as long as their work took. On a clock that tests move, the machine's speed must not count."""
    ticks = itertools.count(step=0.001)
    with pytest.MonkeyPatch.context() as patch:
        for module in (blindness, lane):
            patch.setattr(module, "time", SimpleNamespace(monotonic=ticks.__next__))
        yield


@pytest.fixture(scope="session")
def engine_folder(tmp_path_factory):
    """A process can host one embedded ClickHouse, so tests share it and each gets a database of its own."""
    folder = tmp_path_factory.mktemp("clickhouse")
    keeper = Database.embedded(folder, "keeper")
    keeper.create_if_missing()
    yield folder
    keeper.close()


@pytest.fixture(scope="session")
def reused_database(engine_folder):
    """Use it `emptied`, which is several times as quick as migrating a new one."""
    database = Database.embedded(engine_folder, "reused")
    database.create_if_missing()
    yield database
    database.run(f"DROP DATABASE {database.name} SYNC")
    database.close()


@pytest.fixture
def new_database(engine_folder):
    """On the server that TYGEL_TEST_CLICKHOUSE names, if that is set."""
    made = []

    def new():
        if os.environ.get("TYGEL_TEST_CLICKHOUSE"):
            made.append(on_server(RealClickHouse()))
        else:
            made.append(Database.embedded(engine_folder, f"test_{next(_numbers)}"))
        return made[-1]

    yield new
    for database in made:
        database.create_if_missing()
        database.run(f"DROP DATABASE {database.name} SYNC")
        database.close()


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture
def serve(tmp_path):
    """Starts `tygel serve` with a policy's text."""
    servers = []

    def start(policy=None, env=None, arguments=(), wait=True):
        servers.append(Server(tmp_path / f"server-{len(servers)}", policy, env, arguments))
        return servers[-1].start(wait)

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def new_receiver():
    made = []

    def new(**behaviour):
        made.append(Receiver(**behaviour))
        return made[-1]

    yield new
    for receiver in made:
        receiver.close()
