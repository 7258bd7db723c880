"""Shared run_ids, clocks that are off, and approvals that only look like one."""

from tests.support.chains import approval, every_check, mandate, write
from tests.support.engine import Engine
from tests.support.events import run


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
