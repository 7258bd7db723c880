"""A look writes only the cells that it must, and they end up as if all had been counted at once."""

import random
from datetime import timedelta

import pytest

from tests.support.engine import Engine
from tests.support.events import at, event, run
from tygel.store import tally
from tygel.store.cursor import read_head
from tygel.store.database import StoreError
from tygel.store.registry import OVERFLOW
from tygel.store.retention import expire
from tygel.store.thresholds import SAMPLE

NO_RULES = "default_rules: false\n"
DAY = 86_400


def runs_by_prompt(engine):
    return {c.prompt_version: c.runs for c in engine.configurations}


def merge(database):
    database.run("OPTIMIZE TABLE runs FINAL")


def assert_counts_match_runs(database):
    cells = "SELECT toInt64({}) AS at, configuration_id, tenant, toInt64({}) AS n, toInt64({}) AS k FROM {} FINAL"
    order = " GROUP BY ALL HAVING n > 0 ORDER BY ALL"
    expected = cells.format("toStartOfFiveMinutes(minute)", "count()", "countIf(outcome = 'failure')", "runs")
    stored = cells.format("bucket", "sum(runs)", "sum(failure_k)", "counts")
    assert database.rows(stored + order) == database.rows(expected + order)


def test_only_the_configurations_that_changed_are_written(database):
    engine = Engine(database, NO_RULES, now=100)
    engine.send(*(run(f"r{i}", i, prompt_version=f"p{i % 10}") for i in range(30)))
    engine.look()
    before = database.value("SELECT max(counted_at) FROM counts")
    engine.send(run("late", 40, prompt_version="p3"))
    engine.look()
    assert [row["runs"] for row in database.rows("SELECT * FROM counts FINAL") if row["counted_at"] > before] == [4]
    assert {c.prompt_version: c.last_seen for c in engine.configurations}["p3"] == at(40)


def test_a_late_run_can_move_a_configurations_first_back_but_not_its_last(database):
    engine = Engine(database, NO_RULES, now=100)
    for time in (50, 20, 30):
        engine.send(run(f"r{time}", time))
        engine.look()
    assert [(c.first_seen, c.last_seen) for c in engine.configurations] == [(at(20), at(50))]
    assert database.rows("SELECT first_run, last_run FROM v_configurations") == [
        {"first_run": at(20), "last_run": at(50)}
    ]


def test_a_configuration_is_kept_while_it_runs_however_long_ago_it_was_registered(database):
    engine = Engine(database, NO_RULES)
    engine.send(run("a", 0, prompt_version="retired"), run("b", 0, prompt_version="busy"))
    engine.look()
    engine.now = database.now() + timedelta(days=100)
    engine.send(run("c", engine.now, prompt_version="busy"))
    engine.look()
    assert expire(database, *[engine.now - timedelta(days=10)] * 2)
    assert database.rows("SELECT DISTINCT prompt_version FROM configurations") == [{"prompt_version": "busy"}]


@pytest.mark.parametrize("merged", [False, True])
def test_runs_that_change_cells_leave_their_old_ones(database, merged):
    chance, engine = random.Random(merged), Engine(database, NO_RULES, now=1000)
    if not merged:
        database.run("SYSTEM STOP MERGES runs")
    for _ in range(12):
        for number in chance.sample(range(12), 3):
            stated = {"prompt_version": f"p{chance.randrange(3)}", "tenant": f"t{chance.randrange(2)}"}
            fields = {name: value for name, value in stated.items() if chance.random() < 0.6}
            outcome, time = chance.choice(["running", "success", "failure"]), 290 + chance.randrange(20)
            engine.send(run(f"r{number}", time, outcome, agent=f"a{number % 4}", **fields))
        engine.look()
        assert_counts_match_runs(database)
        if merged:
            merge(database)


def test_a_run_whose_first_report_has_expired_is_counted_once(database):
    engine = Engine(database, NO_RULES)
    engine.send(run("r", 0, prompt_version="first"))
    engine.look(40 * DAY)
    expire(database, at(10 * DAY), at(-DAY))
    engine.send(run("r", 1, prompt_version="second"))
    engine.look()
    assert runs_by_prompt(engine) == {"second": 1}


@pytest.mark.parametrize("bound", ["configurations_per_agent", "configurations"])
def test_runs_leave_the_overflow_when_their_configuration_gets_room(database, bound):
    engine = Engine(database, NO_RULES + f"bounds: {{{bound}: 1}}", now=100)
    engine.send(*(run(f"r{i}", i, prompt_version=f"p{i}") for i in range(3)))
    engine.look()
    engine.look(110)
    assert runs_by_prompt(engine) == {"p0": 1, OVERFLOW: 2}
    engine.restart(NO_RULES)
    engine.send(run("again", 5, prompt_version="p1"))
    engine.look()
    assert runs_by_prompt(engine) == {"p0": 1, "p1": 2, OVERFLOW: 1}


def test_a_new_judge_hears_of_an_overflow_that_the_outgoing_one_began(database):
    new = Engine(database, NO_RULES, now=100)
    outgoing = Engine(database, NO_RULES + "bounds: {configurations_per_agent: 1}", now=100)
    outgoing.send(run("a", 0, prompt_version="p0"), run("b", 1, prompt_version="p1"))
    outgoing.look()
    new.look()
    assert runs_by_prompt(new) == {"p0": 1, "p1": 1}


@pytest.mark.parametrize("recast", [False, True])
@pytest.mark.parametrize("bound", ["configurations_per_agent", "configurations"])
def test_a_judge_that_wakes_after_its_successor_began_an_overflow_spoils_no_count(database, monkeypatch, bound, recast):
    bounds = NO_RULES + f"bounds: {{{bound}: 1, strata_per_agent: 1}}"
    paused, put_off = Engine(database, bounds, now=100), []
    paused.send(run("a", 0, prompt_version="final"), *[run("a", 0, "running", prompt_version="earlier")] * recast)
    with monkeypatch.context() as patched:
        patched.setattr(tally, "recount", lambda *arguments: put_off.append(arguments))
        paused.look()
    successor = Engine(database, bounds, now=100)
    successor.send(run("b", 1, prompt_version="final", tenant="other"), run("c", 2, prompt_version="other"))
    successor.look()
    tally.recount(*put_off[0])
    assert database.value("SELECT sum(runs) FROM counts FINAL") == 3


def test_a_crash_after_any_write_of_a_look_changes_no_count(database, monkeypatch):
    engine, writes_left = Engine(database, NO_RULES, now=1000), [-1]

    def crashing(write):
        def then_crash(*arguments):
            write(*arguments)
            writes_left[0] -= 1
            if not writes_left[0]:
                raise StoreError("crashed")

        return then_crash

    for name in ("run", "insert"):
        monkeypatch.setattr(database, name, crashing(getattr(database, name)))
    for writes in range(1, 20):
        agent = f"a{writes}"
        # One short of a threshold, which is learnt in the look that crashes, from a run in another bucket.
        engine.send(*(run(f"{agent}-{i}", 10, agent=agent, duration_ms=i) for i in range(SAMPLE - 1)))
        engine.send(run(agent, 600, "running", agent=agent))
        engine.look(engine.now + timedelta(seconds=10))
        engine.send(run(agent, 601, "failure", agent=agent, prompt_version="p2", tenant="t", duration_ms=0))
        writes_left[0] = writes
        try:
            engine.look(engine.now + timedelta(seconds=10))
            break
        except StoreError:
            merge(database)
            engine.restart()
            engine.look()
        assert_counts_match_runs(database)
        counted = [c for c in engine.configurations if c.agent == agent]
        assert [(c.runs, c.metrics["latency"].k) for c in counted] == [(SAMPLE - 1, 19), (1, 0)]
        assert counted[1].last_seen == at(600)
    assert 6 < writes < 19


def test_the_head_says_which_types_are_new(database):
    engine = Engine(database, NO_RULES)
    engine.send(event("heartbeat", 0, agent="hr"), run("r", 0))
    cursor = read_head(database).last
    assert not read_head(database).since(cursor).may_hold("heartbeat", "agent_run")
    engine.send(run("q", 1))
    engine.restart()
    engine.send(event("override", 2, run_id="q"))
    assert read_head(database).since(cursor).types == {"agent_run", "override"}
