import pytest

from tests.ladder.support import emptied
from tests.support.api import Api
from tygel.store.database import Database


@pytest.fixture(scope="session")
def control_database(engine_folder):
    database = Database.embedded(engine_folder, "control")
    database.create_if_missing()
    yield database
    database.run(f"DROP DATABASE {database.name} SYNC")
    database.close()


@pytest.fixture
def database(control_database):
    return emptied(control_database)


@pytest.fixture
def new_api(database):
    return lambda policy="", **options: Api(database, policy, **options)
