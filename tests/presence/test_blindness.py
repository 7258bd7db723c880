import random

import pytest

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, event, run
from tygel.judge.watch import Moment
from tygel.policy.load import PolicyError, parse_policy

GRANT = "grants: [{agent: hr, level: bounded_autonomy}]\n"
REVOKING = GRANT + only("{name: blind, kind: blindness, after: 5m, revoke_to: shadow}")
ALERTING = only("{name: blind, kind: blindness, after: 5m}")


def beat(when, agent="hr", **fields):
    return event("heartbeat", when, agent=agent, **fields)


def beats(start, end, **fields):
    return [beat(when, **fields) for when in range(start, end + 1, 60)]


def fired(triggers):
    return [(trigger.scope["agent"], (trigger.time - at(0)).total_seconds()) for trigger in triggers]


def test_which_silences_count(database):
    events = [
        *beats(0, 2000, agent="steady"),
        *beats(0, 120, agent="lost"),
        *(event("override", when, run_id="reviewed-late", agent="lost") for when in range(0, 2000, 200)),
        *beats(0, 120, agent="stopped"),
        beat(120, "stopped", stopping=True),
        run("draining", 130, agent="stopped"),
        beat(0, "restarted", stopping=True),
        beat(900, "restarted"),
        run("never-beat", 0, agent="no-heartbeats"),
        beat(0, "working"),
        *(run(f"work-{when}", when, agent="working") for when in range(0, 2000, 200)),
        *beats(0, 120, agent="half-stopped", instance="a"),
        beat(150, "half-stopped", instance="b", stopping=True),
        beat(0, "replaced", instance="crashed-long-ago"),
        *beats(0, 600, agent="replaced", instance="b"),
        beat(610, "replaced", instance="b", stopping=True),
        *beats(0, 120, agent="all-stopped", instance="a"),
        beat(130, "all-stopped", stopping=True),
        *beats(0, 60, agent="came-back"),
        *beats(1000, 2000, agent="came-back"),
    ]
    random.Random(1).shuffle(events)
    triggers = replayed(database, events * 2, REVOKING).triggers
    assert fired(triggers) == [("came-back", 360), ("lost", 420), ("half-stopped", 450), ("restarted", 1200)]
    assert triggers[2].evidence["instances"] == ["a"]


def test_environments_are_apart(database):
    [trigger] = replayed(database, [*beats(0, 600), beat(0, environment="staging")], REVOKING).triggers
    assert trigger.scope == {"agent": "hr", "environment": "staging"}


@pytest.mark.parametrize("step", [60, 250])
def test_live_and_replay_agree_on_two_silences(new_database, step):
    events = [*beats(0, 60), *beats(900, 960), *beats(0, 1600, agent="other")]
    engine = Engine(new_database(), ALERTING)
    engine.play(events, step)
    live, again = (
        [trigger.model_dump(exclude={"decided_at"}) for trigger in triggers]
        for triggers in (engine.triggers, replayed(new_database(), events, ALERTING).triggers)
    )
    assert live == again
    assert [(t["time"], t["closed_at"]) for t in live] == [(at(360), at(900)), (at(1260), None)]


def test_a_gap_between_two_looks_counts(database):
    engine = Engine(database, REVOKING)
    engine.send(beat(0))
    engine.look(290)
    engine.now = at(320)
    engine.send(beat(320))
    engine.look()
    assert fired(engine.triggers) == [("hr", 300)]


def test_nobody_is_blind_while_intake_is_behind(database):
    engine = Engine(database, REVOKING)
    engine.send(beat(0))
    engine.look(1)
    engine.now = at(600)
    engine.judge.look_thoroughly(Moment(at(600), at(1), at(0), live=True))
    engine.send(*beats(60, 600))
    engine.look(601)
    assert engine.triggers == []


def test_the_clock_starts_again_after_tygel_was_down(database):
    engine = Engine(database, REVOKING)
    engine.send(beat(0), beat(0, "back"))
    engine.look(1)
    engine.now = at(3600)
    engine.restart()
    engine.look(3890)
    engine.send(beat(3890, "back"))
    assert engine.triggers == []
    engine.look(3901)
    assert fired(engine.triggers) == [("hr", 3900)]


def test_a_senders_clock_neither_blinds_nor_hides(database):
    engine = Engine(database, REVOKING, now=7200)
    engine.send(beat(365 * 86_400, "ahead"), beat(7200, "redelivered"))
    for now in range(7200, 7700, 120):
        engine.now = at(now)
        engine.send(beat(now - 3600, "behind"), beat(7200, "redelivered"))
        engine.look()
    assert fired(engine.triggers) == [("ahead", 7500), ("redelivered", 7500)]


def test_heartbeats_do_not_lift_the_cap(database):
    engine = Engine(database, REVOKING)
    engine.send(beat(0))
    engine.look(301)
    engine.send(beat(301))
    engine.look(302)
    assert engine.level(agent="hr") == "shadow"


def test_a_rule_cannot_filter_by_what_heartbeats_lack():
    with pytest.raises(PolicyError, match="cannot group or filter by `task`"):
        parse_policy(only("{name: blind, kind: blindness, match: {task: leave}}"))


def test_an_agent_whose_clock_is_set_back_is_not_blind_until_it_stops(database):
    engine = Engine(database, only("{name: blind, kind: blindness, after: 5m, revoke_to: shadow}"))
    for now in range(0, 1200, 60):
        engine.now = at(now)
        engine.send(event("heartbeat", now - 3600 * (now > 100), agent="hr"))
        engine.look()
    assert not engine.triggers
    engine.look(1600)
    assert engine.level(agent="hr") == "shadow"


def test_a_silence_that_was_only_observed_revokes_once_the_policy_enforces(database):
    rule = only("{name: blind, kind: blindness, after: 5m, revoke_to: shadow}")
    engine = Engine(database, f"mode: observe\n{rule}")
    engine.send(event("heartbeat", 0, agent="hr"))
    engine.look(1)
    engine.look(400)
    engine.restart(rule)
    engine.look(800)
    assert [trigger.enforced for trigger in engine.triggers] == [False, True]
