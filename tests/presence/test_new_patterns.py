import pytest

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, event
from tygel.policy.load import PolicyError, parse_policy

POLICY = only("{name: new, kind: new_pattern}")


def finding(when, pattern, result="blocked"):
    return event("injection", when, run_id=f"r-{when}", result=result, pattern_id=pattern)


def test_only_a_pattern_first_met_after_the_learning_alerts(new_database):
    early = [finding(0, None, "no_match"), finding(600, "usual"), finding(3000, "rare")]
    late = [finding(4000, "usual"), finding(4100, "novel"), finding(4200, "novel"), finding(4300, "x", "no_match")]
    late += [finding(9000, "rare"), finding(9100, "novel")]
    engine = Engine(new_database(), POLICY)
    engine.play(early, 600)
    engine.restart()
    engine.play(late, 600)
    for [trigger] in (engine.triggers, replayed(new_database(), (early + late)[::-1] * 2, POLICY).triggers):
        assert (trigger.scope, trigger.response) == ({"pattern_id": "novel"}, "alert")
        assert (trigger.time, trigger.closed_at) == (at(4100), at(7700))


def test_a_name_for_every_finding_does_not_flood(database):
    events = [finding(0, "usual"), *(finding(4000 + n, f"uuid-{n}") for n in range(3000))]
    assert len(replayed(database, events, POLICY).triggers) == 10


def test_it_cannot_revoke():
    with pytest.raises(PolicyError, match="only alerts"):
        parse_policy(only("{name: new, kind: new_pattern, revoke_to: shadow, fleet_wide: true}"))
