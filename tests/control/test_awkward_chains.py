"""Shared run_ids, clocks that are off, and approvals that only look like one."""

from tests.support.chains import approval, every_check, mandate, write
from tests.support.engine import Engine
from tests.support.events import at, run
from tygel.ledger.desk import Desk
from tygel.ledger.requests import Restoration


def fired_after(database, *events):
    engine = Engine(database, every_check())
    engine.send(*events)
    engine.look(100)
    return {(trigger.scope["agent"], trigger.rule) for trigger in engine.triggers if trigger.rule != "unadmitted_tool"}


def test_each_is_held_to_its_own_approvals_and_mandates(database):
    fired = fired_after(
        database,
        *(run("1", 9, agent=agent) for agent in "ab"),
        mandate("1", 0, agent="a"),
        mandate("1", 0, tools=["mail"], agent="b"),
        approval("1", 1, agent="a"),
        write("1", 2, agent="a"),
        write("1", 2, tool="mail", agent="b"),
    )

    assert fired == {("b", "unapproved_write")}


def test_a_parent_is_the_agents_own_run_or_else_the_first_to_use_the_id(database):
    fired = fired_after(
        database,
        run("p", 9, agent="a"),
        run("p", 0, agent="b"),
        mandate("p", 0, agent="a"),
        mandate("p", 0, tools=[], agent="b"),
        *(run(f"of-{agent}", 9, agent=agent, parent_run_id="p") for agent in "abc"),
        *(mandate(f"of-{agent}", 1) for agent in "abc"),
    )

    assert fired == {("b", "delegation_widened")}


def test_an_event_that_names_no_agent_counts_for_each(database):
    fired = fired_after(database, run("1", 9, agent="a"), run("1", 9, agent="b"), write("1", 2))

    assert fired == {("a", "unapproved_write"), ("b", "unapproved_write")}


def test_a_mandate_that_is_dated_late_still_binds(database):
    reading = {"tool": "read", "effect": "read"}
    fired = fired_after(
        database,
        *(run("1", 9, agent="outside"), write("1", 1, **reading), mandate("1", 6, tools=["mail"])),
        *(run("p", 9, agent="parent"), mandate("p", 2, tools=["read"])),
        *(run("c", 9, agent="wider", parent_run_id="p"), mandate("c", 1)),
        *(run("2", 9, agent="parent"), write("2", 5, **reading), mandate("2", 6)),
        *(run("3", 9, agent="wider"), write("3", 5, **reading), mandate("3", 60)),
    )

    assert fired == {("outside", "outside_mandate"), ("wider", "delegation_widened"), ("wider", "outside_mandate")}


def test_by_default_a_first_approval_that_comes_too_late_and_an_agent_that_approves_itself_are_caught(database):
    engine = Engine(database)
    engine.send(
        *(run("1", 9, agent="late"), write("1", 2, risk="high"), approval("1", 5)),
        *(run("2", 9, agent="vain"), approval("2", 1, approver="agent:vain"), write("2", 2, risk="high")),
        *(run("3", 9, agent="sound", initiator="agent:sound"), approval("3", 1), write("3", 2, risk="high")),
    )
    engine.look(100)

    fired = {(trigger.scope["agent"], trigger.rule) for trigger in engine.triggers}
    assert fired == {("late", "unapproved-write"), ("vain", "duties-not-separated")}


def test_a_child_that_leaves_approvals_to_its_parent_is_caught_when_they_do_not_bear_its_write_out(database):
    answers = {
        "approved": {},
        "lapsed": {"until": 1.5},
        "denied": {"decision": "denied"},
        "another": {"intent": "h2"},
    }
    engine = Engine(database)
    for name, answer in answers.items():
        engine.send(run(f"p-{name}", 9, agent="boss"), approval(f"p-{name}", 1, **answer))
        engine.send(run(name, 9, agent=name, parent_run_id=f"p-{name}"), write(name, 2, risk="high"))
    engine.look(100)

    fired = {(trigger.scope["agent"], trigger.rule) for trigger in engine.triggers}
    assert fired == {(name, "unapproved-write") for name in answers.keys() - {"approved"}}


def test_a_later_term_does_not_hide_a_mandate_that_was_too_wide_when_it_was_used(database):
    events = [run("p", 99, agent="parent"), mandate("p", 0, tools=["read"])]
    for name, when in (("used", 5), ("unused", 30)):
        events += [run(name, 99, agent=name, parent_run_id="p"), mandate(name, 1), mandate(name, 20, tools=["read"])]
        events += [approval(name, 2), write(name, when, tool="read")]

    assert fired_after(database, *events) == {("used", "delegation_widened")}


def test_a_rollback_to_a_version_that_never_sent_mandates_is_not_measured_but_a_redeploy_without_them_fails(database):
    def reading(agent, version, when, *more):
        return [
            run(f"{agent}-{when}", when, agent=agent, prompt_version=version),
            write(f"{agent}-{when}", when, None, "read", "read"),
            *more,
        ]

    engine = Engine(database)
    for agent, last in (("rolled-back", "p-1"), ("redeployed", "p-3"), ("forgot", "p-2")):
        engine.send(*reading(agent, "p-1", 0), *reading(agent, "p-2", 20, mandate(f"{agent}-20", 20.5)))
        engine.send(*reading(agent, last, 40))
    engine.send(run("x", 0, agent="routed", model_version="m-2"), run("y", 20, agent="routed"), mandate("y", 20.5))
    engine.send(run("z", 40, agent="routed", model_version="m-2"), write("z", 40, None, "read", "read"))
    engine.look(100)

    assert {trigger.scope["agent"] for trigger in engine.triggers} == {"redeployed", "forgot", "routed"}


def test_a_breach_that_is_completed_after_a_restoration_fires(database):
    engine = Engine(database, now=10)
    for name, verifier in (("broken", "gateway"), ("sound", None)):
        engine.send(run(name, 9), approval(name, 1), write(name, 2, risk="high", executor="gateway", verifier=verifier))
    engine.look(100)
    request = Restoration(trigger_ids=[t.id for t in engine.triggers], resolution="false_alarm", reason="looked")
    Desk(database, engine.ledger, engine.policy, "human:ada").restore(request)
    engine.now = at(150)
    engine.send(write("sound", 150, "h1", "read", "read", verifier="gateway"))
    engine.look(200)

    assert [(t.evidence["run_ids"], t.status) for t in engine.triggers] == [
        (["broken"], "restored"),
        (["sound"], "firing"),
    ]


def test_naming_another_tenants_run_as_a_parent_does_not_tell_its_terms(database):
    engine = Engine(database)
    engine.send(run("p", 9, agent="theirs", tenant="baltic"), mandate("p", 0, tenants=["baltic"], term="secret-deal"))
    engine.send(run("c", 9, tenant="nordic", parent_run_id="p"), mandate("c", 1))
    engine.look(100)

    [trigger] = engine.triggers
    assert trigger.rule == "delegation-widened" and "secret-deal" not in trigger.model_dump_json()
