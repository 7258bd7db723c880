"""ClickHouse and a plain-Python oracle agree on random chains, in random order and with repeats."""

import random

import pytest

from tests.control.oracle import WAIVED_UNTIL, Oracle
from tests.support.chains import every_check, random_chains, random_duties
from tests.support.engine import Engine, replayed
from tests.support.events import START, stamp
from tygel.policy.control import CHECKS

CAPS = """\
  - {name: stop, kind: blocker, when: {type: incident, kind: security}, revoke_to: shadow}
  - {name: review, kind: blocker, when: {type: incident, kind: harm}, revoke_to: approval_every_action}
"""
DECLARED = f"""
tools: [{{name: read, effect: read}}, {{name: update, effect: write}}]
routes: [{{data_class: public, endpoints: "*"}}, {{data_class: personal, endpoints: local}}]
waivers: [{{data_class: personal, endpoint: cloud, expires_at: "{stamp(WAIVED_UNTIL)}"}}]
"""


def policy_for(events, caps=""):
    agents = sorted({event["agent"] for event in events if "agent" in event})
    levels = {"free": "bounded_autonomy", "shadowed": "shadow"}
    grants = [f"{{agent: {a}, level: {levels[a.split('-')[0]]}}}" for a in agents if not a.startswith("watched")]
    return f"{every_check()}{caps}{DECLARED}grants: [{', '.join(grants)}]"


def shuffled(events, seed):
    chance = random.Random(seed)
    events = events + chance.sample(events, len(events) // 5)
    chance.shuffle(events)
    return events


def failures(database):
    rows = database.rows(
        """SELECT agent, run_id, time,
            arrayJoin(arrayConcat(failed, arrayFilter(c -> c != 'outside_mandate', presumed))) AS check
        FROM control_verdicts WHERE ran AND agent != ''"""
    )
    return {(row["agent"], row["run_id"], (row["time"] - START).total_seconds(), row["check"]) for row in rows}


def fired(triggers):
    return {(trigger.scope["agent"], trigger.rule) for trigger in triggers if trigger.kind == "control"}


@pytest.mark.parametrize("seed", range(2))
def test_a_replay_agrees(database, seed):
    events = random_chains(seed, families=400)
    expected = Oracle(events).failures()
    assert {check for *_, check in expected} == set(CHECKS)

    result = replayed(database, shuffled(events, seed), policy_for(events, CAPS))

    assert failures(database) == expected
    assert fired(result.triggers) == {(agent, check) for agent, _, _, check in expected}


def test_separation_agrees_on_chains_that_are_made_of_little_else(database):
    events = random_duties(0, families=600)
    expected = {failure for failure in Oracle(events).failures() if "duties_not_separated" in failure}

    replayed(database, shuffled(events, 0), policy_for(events))

    assert {failure for failure in failures(database) if "duties_not_separated" in failure} == expected
    assert 100 < len(expected) < sum(event.get("risk") == "high" for event in events) * 0.8


def test_live_triggers_agree_when_the_disorder_is_within_the_grace(database):
    events = random_chains(2, families=150)
    engine = Engine(database, policy_for(events), now=100)
    arriving = shuffled(events, 2)
    for part in range(4):
        engine.send(*arriving[part::4])
        engine.look(101 + part)
    assert not fired(engine.triggers)

    engine.look(120)

    assert fired(engine.triggers) == {(agent, check) for agent, _, _, check in Oracle(events, False).failures()}


def test_live_verdicts_end_up_the_same_however_late_events_are(database):
    events = random_chains(3, families=150)
    engine = Engine(database, policy_for(events), now=100)
    arriving = shuffled(events, 3)
    for part in range(5):
        engine.send(*arriving[part::5])
        engine.look(200 + 100 * part)
        if part == 2:
            engine.restart()

    expected = Oracle(events, caps_hold=False).failures()
    assert failures(database) == expected
    assert fired(engine.triggers) >= {(agent, check) for agent, _, _, check in expected}
