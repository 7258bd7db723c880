import pytest

from tygel.autonomy.scope import SCOPE_KEYS, describe, parse_scope


@pytest.mark.parametrize("key", SCOPE_KEYS)
def test_a_scope_that_is_copied_from_the_output_means_the_same_to_a_command(key):
    scope = {"agent": "hr", key: "v-1"}
    assert parse_scope(describe(scope).split()) == scope
