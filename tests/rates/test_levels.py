"""What caps and restorations do to the evidence."""

import pytest

from tests.support.engine import Engine, only
from tests.support.events import at, event, hijack, run, stamp, traffic
from tygel.ledger.desk import Desk
from tygel.ledger.requests import Restoration

HOUR = 3600
DRIFT = only("{name: worse, kind: drift, metric: failure, factor: 2, revoke_to: shadow}")


def test_the_review_that_a_cap_brings_sets_off_nothing_more(triggers_of):
    def agent(name, reviewed=True, waited=8000):
        before = traffic(0, 3 * HOUR, 15, 0.03, agent=name, duration_ms=2000)
        after = traffic(3 * HOUR, 4.5 * HOUR, 15, 0.03, agent=name, duration_ms=2000 + waited)
        labels = [
            {"type": type, "time": e["time"], "run_id": e["run_id"], "kind": kind}
            for e in after[::2]
            for type, kind in (("override", "rejected"), ("refusal", "autonomy"))
        ]
        return before + after + labels * reviewed

    attack = hijack("capped-0-0--1", 3 * HOUR - 60, agent="capped")
    triggers = triggers_of([*agent("capped"), *agent("free", waited=0), *agent("slow", reviewed=False), attack])
    assert {(t.scope["agent"], t.rule) for t in triggers} == {
        ("capped", "hijacked"),
        ("free", "overrides-jumped"),
        ("slow", "latency-drift"),
    }


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("capped_in_the_same_look", [False, True])
def test_overrides_that_came_under_a_cap_neither_fire_after_it_nor_hide_new_ones(
    database, restarts, capped_in_the_same_look
):
    def reviewed(start, end, late_by):
        runs = traffic(start, end, 2, 0)
        return runs, [event("override", start + 2 * i + late_by, run_id=runs[i]["run_id"]) for i in range(0, 90, 2)]

    failing = "{name: failing, kind: limit, metric: failure, max_rate: 0.1, revoke_to: shadow}"
    overridden = "{name: overridden, kind: limit, metric: override, max_rate: 0.1, revoke_to: shadow}"
    engine = Engine(database, only(failing, overridden), now=1800)
    runs, labels = reviewed(0, 1800, late_by=2400)
    engine.send(*runs, event("override", 1, run_id=runs[0]["run_id"]))
    engine.look()
    engine.send(*traffic(1800, 2000, 2, 1))
    if not capped_in_the_same_look:
        engine.look(2100)
    engine.send(*labels)
    engine.look(2700)
    engine.look(2800)
    [cap] = engine.triggers
    request = Restoration(trigger_ids=[cap.id], resolution="false_alarm", reason="looked into it")
    Desk(database, engine.ledger, engine.policy, "human:ada").restore(request)
    if restarts:
        engine.restart()
    engine.look(2900)
    assert [t.rule for t in engine.triggers] == ["failing"]

    runs, labels = reviewed(2900, 3100, late_by=5)
    engine.send(*runs, *labels)
    engine.look(3200)
    assert [(t.rule, t.time > at(2900)) for t in engine.triggers] == [("failing", False), ("overridden", True)]


def test_reviewing_a_capped_version_spares_its_agent_until_the_other_version_is_overridden_too(triggers_of):
    def overrides(runs, when=None):
        return [{"type": "override", "time": when or e["time"], "run_id": e["run_id"]} for e in runs[::2]]

    rules = (
        "{name: failing, kind: limit, metric: failure, max_rate: 0.1, revoke_to: shadow}",
        "{name: overridden, kind: limit, metric: override, max_rate: 0.1, by: [agent, environment], revoke_to: shadow}",
    )
    sound, early = traffic(0, 3000, 4, 0, prompt_version="p-1"), traffic(100, 900, 4, 0, prompt_version="p-2")
    capped = traffic(900, 3000, 4, 0.9, prompt_version="p-2")
    labels = overrides(early, stamp(1500)) + overrides(capped[100:]) + overrides(sound[600:])
    failing, overridden = triggers_of([*sound, *early, *capped, *labels], only(*rules))
    assert (failing.rule, overridden.rule) == ("failing", "overridden")
    assert overridden.evidence["since"] >= stamp(2300)


@pytest.mark.parametrize("by", ["model_version", "environment"])
def test_one_capped_agent_does_not_silence_a_pool_that_the_others_make_worse(triggers_of, by):
    runs = [e for number in range(3) for e in traffic(0, 900, 2, 0, agent=f"agent-{number}", model_version="m-2")]
    labels = [{"type": "override", "time": e["time"], "run_id": e["run_id"]} for e in runs[::2]]
    rules = (
        "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}",
        f"{{name: overridden, kind: limit, metric: override, max_rate: 0.1, by: [{by}]}}",
    )
    triggers = triggers_of([*runs, *labels, hijack(runs[0]["run_id"], 0, agent="agent-0")], only(*rules))
    assert [t.rule for t in triggers] == ["hijacked", "overridden"]


@pytest.mark.parametrize(
    ("resolution", "rate", "revoked_again"),
    [("false_alarm", 0.03, False), ("false_alarm", 0.4, True), ("accepted", 0.4, False)],
)
def test_only_new_evidence_fires_after_a_restoration(database, resolution, rate, revoked_again):
    engine = Engine(database, DRIFT, now=4 * HOUR)
    engine.send(*traffic(0, 3 * HOUR, 10, 0.03), *traffic(3 * HOUR, 4 * HOUR, 10, 0.4))
    engine.look()
    [first] = engine.triggers
    request = Restoration(trigger_ids=[first.id], resolution=resolution, reason="looked into it")
    Desk(database, engine.ledger, engine.policy, "human:ada").restore(request)
    engine.restart()
    engine.now = at(6 * HOUR)
    engine.send(*traffic(4 * HOUR, 6 * HOUR, 10, rate), event("heartbeat", 6 * HOUR, agent="hr"))
    engine.look()
    again = [t for t in engine.triggers if t.id != first.id]
    assert len(again) == revoked_again
    assert all(t.evidence["since"] >= first.evidence["until"] for t in again)


def test_a_second_breach_in_the_moment_after_a_restoration_fires_and_one_just_before_it_does_not(database):
    def burst(agent, when):
        return [run(f"{agent}-{when}-{number}", when, "failure", agent) for number in range(60)]

    engine = Engine(database, only("{name: high, kind: limit, metric: failure, max_rate: 0.1, revoke_to: shadow}"))
    engine.send(*burst("after", 0), *burst("before", 0))
    engine.look(21)
    engine.send(*burst("before", 21))
    engine.look(22)
    request = Restoration(trigger_ids=[t.id for t in engine.triggers], resolution="false_alarm", reason="looked")
    Desk(database, engine.ledger, engine.policy, "human:ada").restore(request)
    engine.look(23)
    engine.send(*burst("after", 23))
    engine.look(40)
    engine.restart()
    engine.look(50)
    assert [t.scope["agent"] for t in engine.triggers if t.status == "firing"] == ["after"]
