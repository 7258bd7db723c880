"""Where two agents use one run_id, neither's events excuse or accuse the other."""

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
