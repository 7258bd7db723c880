import pytest

from tests.support.api import Api
from tests.support.clickhouse import emptied


@pytest.fixture
def database(reused_database):
    return emptied(reused_database)


@pytest.fixture
def new_api(database):
    return lambda policy="", **options: Api(database, policy, **options)
