import random

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, event, run
from tygel.autonomy.decisions import Promoted

RULE = only("{name: changed, kind: revision, revoke_to: approval_every_action}")
ALERT = only("{name: changed, kind: revision}")
GRANTED = {"model_version": "m-2", "prompt_version": "p-7"}
SWAPPED = {"model_version": "m-3", "prompt_version": "p-7"}


def grants(*scopes):
    return "grants:\n" + "".join(f"  - {{{scope}, level: bounded_autonomy}}\n" for scope in scopes)


PINNED = grants("agent: hr, model_version: m-2, prompt_version: p-7")


def promote(engine, **scope):
    promotion = Promoted(scope=scope, level="bounded_autonomy", from_level="shadow", reason="evaluated")
    engine.ledger.append("human:test", lambda book: iter([promotion]))


def test_a_silent_model_swap_is_the_same_live_and_replayed(new_database):
    events = [run(f"r-{n}", 10 * n, requested_model="latest", **(GRANTED if n < 5 else SWAPPED)) for n in range(12)]
    events.append(run("r-5", 115, verified=True))
    engine = Engine(new_database(), PINNED + RULE)
    engine.play(events, 30)
    random.Random(1).shuffle(events)
    [live], [again] = engine.triggers, replayed(new_database(), events * 2, PINNED + RULE).triggers
    assert live.model_dump(exclude={"decided_at"}) == again.model_dump(exclude={"decided_at"})
    assert (live.time, live.suspects, live.rollback_to) == (at(50), ["model_version"], GRANTED)
    assert "asked for latest" in live.summary
    assert engine.level(agent="hr", **GRANTED) == "bounded_autonomy"


def test_what_each_kind_of_grant_means(database):
    policy = RULE + grants(
        "agent: agent-wide",
        "agent: both",
        "agent: both, model_version: m-2",
        "model_version: m-9",
        "agent: fleet-model, model_version: m-2",
        "agent: one-tenant, tenant: nordic",
        "agent: tenant-pin, tenant: nordic, model_version: m-3",
        "agent: tenant-swap, tenant: baltic, model_version: m-2",
        "agent: sandboxed, model_version: m-2",
        "agent: sandboxed, tenant: baltic",
        "agent: other-tenant, model_version: m-2",
        "agent: other-tenant, tenant: nordic",
        "agent: one-tool, model_version: m-2",
        "agent: one-tool, tool: delete",
        "agent: staged, environment: staging, model_version: m-2",
    )
    quiet = ["ungranted", "agent-wide", "both", "one-tenant", "tenant-pin", "sandboxed"]
    revised = ["one-tool", "other-tenant", "staged", "tenant-swap"]
    events = [run(agent, 1, agent=agent, tenant="baltic", **SWAPPED) for agent in quiet + revised]
    events.append(run("r", 1, agent="fleet-model", model_version="m-9"))
    assert [trigger.scope["agent"] for trigger in replayed(database, events, policy).triggers] == revised


def test_a_half_assembled_configuration_is_no_revision(database):
    engine = Engine(database, "run_timeout: 30s\n" + PINNED + RULE)
    engine.send(run("notice-first", 0, "running"), run("outcome-first", 0), run("never-ends", 0, "running"))
    engine.send(run("never-served", 0, "failure", prompt_version="p-7"))
    engine.look(1)
    engine.send(run("outcome-first", 0, "running", **GRANTED))
    engine.look(20)
    engine.send(run("notice-first", 20, **GRANTED))
    engine.look(100)
    assert engine.triggers == []


def test_a_run_that_states_another_version_and_never_finishes_is_one_when_it_times_out(database):
    engine = Engine(database, "run_timeout: 30s\n" + PINNED + RULE)
    engine.send(run("hung", 0, "running", **SWAPPED), run("half-named", 0, "running", prompt_version="p-7"))
    engine.look(20)
    assert engine.triggers == []
    engine.look(100)
    assert [(t.time, t.scope["model_version"]) for t in engine.triggers] == [(at(30), "m-3")]


def test_a_run_that_never_names_its_versions_is_one_even_across_a_restart(database):
    engine = Engine(database, PINNED + RULE)
    engine.send(run("r", 0))
    engine.look(6)
    engine.restart()
    engine.look(7)
    assert engine.triggers == []
    engine.look(11)
    [trigger] = engine.triggers
    assert (trigger.time, trigger.scope["model_version"]) == (at(0), "unknown")


def test_a_late_label_does_not_hold_an_old_run_against_new_grants(database):
    engine = Engine(database, PINNED + RULE)
    engine.send(run("old", 0, **GRANTED))
    engine.look(10)
    engine.restart(grants("agent: hr, model_version: m-3") + RULE)
    engine.send(event("override", 20, run_id="old"), run("new", 20, **SWAPPED))
    engine.look(20)
    assert engine.triggers == []
    engine.send(run("straggler", 30, **GRANTED))
    engine.look(30)
    assert [trigger.evidence["run_ids"] for trigger in engine.triggers] == [["straggler"]]


def test_a_promotion_is_a_grant(database):
    engine = Engine(database, ALERT)
    promote(engine, agent="hr", **GRANTED)
    engine.send(run("r-1", 0, **GRANTED), run("r-2", 1, **SWAPPED))
    engine.look(10)
    assert [trigger.status for trigger in engine.triggers] == ["firing"]
    promote(engine, agent="hr", **SWAPPED)
    engine.send(run("r-3", 11, **SWAPPED))
    engine.look(20)
    assert [trigger.status for trigger in engine.triggers] == ["resolved"]


def test_a_fresh_version_on_every_run_gives_few_triggers(database):
    events = [run(f"r-{n}", n, model_version="m-2", prompt_version=f"uuid-{n}") for n in range(1500)]
    assert sum(trigger.kind == "revision" for trigger in replayed(database, events, PINNED + RULE).triggers) == 10
