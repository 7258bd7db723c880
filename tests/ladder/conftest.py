import os
from unittest.mock import patch

import pytest

from tests.ladder.support import SECRETS
from tests.support.api import Api
from tests.support.clickhouse import emptied


@pytest.fixture(scope="module", autouse=True)
def secrets_in_environment():
    with patch.dict(os.environ, SECRETS):
        yield


@pytest.fixture(scope="session")
def new_api(reused_database):
    """Each call ends the use of the one before."""
    return lambda policy="", **options: Api(emptied(reused_database), policy, **options)
