import os
from unittest.mock import patch

import pytest

from tests.ladder.support import SECRETS, emptied
from tests.support.api import Api
from tygel.store.database import Database


@pytest.fixture(scope="session")
def ladder_database(engine_folder):
    """Emptying a database is several times as quick as migrating a new one."""
    database = Database.embedded(engine_folder, "ladder")
    database.create_if_missing()
    yield database
    database.run(f"DROP DATABASE {database.name} SYNC")
    database.close()


@pytest.fixture(scope="module", autouse=True)
def secrets_in_environment():
    with patch.dict(os.environ, SECRETS):
        yield


@pytest.fixture(scope="session")
def new_api(ladder_database):
    """Each call ends the use of the one before."""
    return lambda policy="", **options: Api(emptied(ladder_database), policy, **options)
