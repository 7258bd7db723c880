import pytest

from tests.support.api import Api


@pytest.fixture
def new_api(database):
    return lambda policy="", **options: Api(database, policy, **options)
