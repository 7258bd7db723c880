import itertools
from contextlib import closing

import pytest

from tests.support.engine import replayed
from tygel.store.database import Database

_numbers = itertools.count()


@pytest.fixture(scope="session")
def triggers_of(engine_folder):
    """Replays events, for fixtures that a module's tests share."""

    def run(events, policy=""):
        with closing(Database.embedded(engine_folder, f"rates_{next(_numbers)}")) as database:
            result = replayed(database, events, policy)
            database.run(f"DROP DATABASE {database.name} SYNC")
        assert not result.rejected
        return result.triggers

    return run
