import statistics

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, event, run, traffic
from tygel.clock import EPOCH
from tygel.judge.rates import cells, lane, reference
from tygel.judge.watch import Moment

FAILING = "{name: failing, kind: limit, metric: failure, max_rate: 0.05, revoke_to: recommend_only}"
DRIFT = "{name: worse, kind: drift, metric: failure, factor: 2, revoke_to: shadow}"
HOUR = 3600


def essence(trigger):
    return trigger.model_dump(exclude={"decided_at"})


def test_a_limit_is_quick_on_jumps_and_quiet_below(database):
    events = []
    for number in range(10):
        events += traffic(0, 3000, 2, 0.02, agent=f"quiet-{number}")
        for rate in (0.2, 0.8):
            agent = f"{rate}-{number}"
            events += traffic(0, 1000, 2, 0.02, agent=agent) + traffic(1000, 3000, 2, rate, agent=agent)
    triggers = replayed(database, events, only(FAILING)).triggers

    def delays(prefix):
        return [(t.time - at(1000)).total_seconds() / 2 for t in triggers if t.scope["agent"].startswith(prefix)]

    assert not delays("quiet")
    assert len(delays("0.2")) == len(delays("0.8")) == 10
    assert min(delays("0.")) > 0
    assert statistics.mean(delays("0.2")) <= 220
    assert max(delays("0.8")) <= 30


def test_live_and_replay_agree(new_database):
    alerting = "{name: rising, kind: limit, metric: failure, max_rate: 0.1}"
    events = traffic(0, 2 * HOUR, 5, 0.02) + traffic(2 * HOUR, 3 * HOUR, 5, 0.4) + traffic(3 * HOUR, 4 * HOUR, 5, 0.02)
    policy = only(FAILING, DRIFT, alerting)
    live = Engine(new_database(), policy)
    live.play(events, step=1100)
    expected = replayed(new_database(), events, policy).triggers
    assert {(t.rule, t.status) for t in expected} == {
        ("failing", "firing"),
        ("worse", "firing"),
        ("rising", "resolved"),
    }
    assert sorted(map(essence, live.triggers), key=str) == sorted(map(essence, expected), key=str)


def test_late_overrides_are_dated_when_they_came(new_database):
    rule = only("{name: overridden, kind: limit, metric: override, max_rate: 0.05, revoke_to: shadow}")
    runs = traffic(0, 2 * HOUR, 10, 0)
    labels = [event("override", 10 * i + 1800, run_id=runs[i]["run_id"]) for i in range(180, 540, 2)]
    live = Engine(new_database(), rule)
    live.play(runs + labels, step=900)
    [trigger] = replayed(new_database(), runs + labels, rule).triggers
    assert at(3600) < trigger.time < at(4200)
    assert [essence(t) for t in live.triggers] == [essence(trigger)]


def test_half_a_breach_and_a_restart_give_the_same_trigger(new_database):
    events = traffic(0, 600, 2, 0.25)
    [whole] = replayed(new_database(), events, only(FAILING)).triggers
    half = int((whole.time - at(0)).total_seconds() / 4)
    engine = Engine(new_database(), only(FAILING))
    engine.play(events[:half], step=100)
    assert not engine.triggers
    engine.restart()
    engine.play(events[half:], step=300)
    assert [essence(t) for t in engine.triggers] == [essence(whole)]


def test_a_breach_is_revoked_though_the_agent_then_goes_silent(database):
    engine = Engine(database, only(FAILING), now=330)
    engine.send(*traffic(300, 330, 1, 1.0, duration_ms=120_000))
    engine.look(330)
    engine.look(500)
    assert engine.level(agent="hr") == "recommend_only"


def test_an_event_from_next_year_delays_nobody(database):
    engine = Engine(database, only(FAILING))
    engine.send(run("early", 365 * 24 * HOUR))
    engine.play(traffic(0, 120, 2, 0.9), step=60)
    assert engine.level(agent="hr") == "recommend_only"


def test_a_batch_that_fails_all_at_once_is_revoked(database):
    events = [run(f"r{i}", 10, "failure") for i in range(50)] + [run("later", 60, agent="other")]
    assert [t.rule for t in replayed(database, events, only(FAILING)).triggers] == ["failing"]


def test_failures_that_finish_first_do_not_revoke(database):
    def job(i):
        failed = i % 40 == 0
        duration = 2 if failed else 900
        return run(f"r{i}", i / 4 + duration, "failure" if failed else "success", duration_ms=duration * 1000)

    history = [run(f"old{i}", i - 5000, duration_ms=900_000) for i in range(200)]
    engine = Engine(database, only(FAILING), now=-4000)
    engine.send(*history)
    engine.play([job(i) for i in range(2400)], step=400)
    engine.look(3000)
    assert not engine.triggers


def test_one_conversation_that_retries_does_not_revoke(database):
    retries = [run(f"retry{i}", 2000 + i, "failure", conversation_id="stuck") for i in range(200)]
    result = replayed(database, traffic(0, 4000, 2, 0.02) + retries, only(FAILING))
    assert not result.triggers
    assert result.configurations[0].metrics["failure"].k >= 200


def test_long_lived_conversations_count_and_a_slow_retry_loop_does_not(triggers_of):
    runs = traffic(0, 6 * HOUR, 10, 0.03, agent="chat") + traffic(6 * HOUR, 7.5 * HOUR, 10, 0.2, agent="chat")
    chats = [run | {"conversation_id": f"channel-{number % 50}"} for number, run in enumerate(runs)]
    retries = [run(f"retry-{i}", 3 * HOUR + 200 * i, "failure", conversation_id="stuck") for i in range(80)]
    [trigger] = triggers_of([*chats, *retries, *traffic(0, 7.5 * HOUR, 60, 0.02)], only(DRIFT))
    assert trigger.scope["agent"] == "chat" and trigger.time > at(6 * HOUR)


def test_work_that_comes_in_batches_needs_two_bad_ones(triggers_of):
    def batches(agent, rates):
        return [e for n, rate in enumerate(rates) for e in traffic(n * HOUR, n * HOUR + 30, 0.1, rate, agent=agent)]

    events = batches("twice", [0.04] * 8 + [0.3, 0.3, 0.04]) + batches("once", [0.04] * 8 + [1, 0.04, 0.04])
    [trigger] = triggers_of(events, only(DRIFT))
    assert trigger.scope["agent"] == "twice" and at(9 * HOUR) < trigger.time < at(9 * HOUR + 600)


def test_a_backlog_is_not_judged_until_all_of_it_is_read(database):
    unscanned = "{name: unscanned, kind: limit, metric: unscanned, max_rate: 0.1, revoke_to: shadow}"
    engine = Engine(database, only(FAILING, unscanned), now=HOUR)
    runs = traffic(0, 600, 2, 0) + traffic(0, 600, 2, 0.5, agent="bad")
    engine.send(*runs)
    engine.judge.look_thoroughly(Moment(engine.now, heard_through=EPOCH, listening_since=engine.now, live=True))
    assert not engine.triggers

    engine.send(*({"type": "injection", "time": e["time"], "run_id": e["run_id"], "result": "no_match"} for e in runs))
    engine.look(HOUR + 10)
    [trigger] = engine.triggers
    assert (trigger.rule, trigger.scope["agent"]) == ("failing", "bad") and at(0) < trigger.time < at(600)


def test_a_long_history_is_read_in_several_looks_with_the_same_result(new_database, monkeypatch):
    events = traffic(0, 3 * HOUR, 10, 0.03) + traffic(3 * HOUR, 4 * HOUR, 10, 0.4)
    [expected] = replayed(new_database(), events, only(DRIFT)).triggers
    monkeypatch.setattr(lane, "CATCH_UP_SECONDS", 0)
    monkeypatch.setattr(lane, "RUNS_PER_STRETCH", 400)
    engine = Engine(new_database(), only(DRIFT), now=4 * HOUR)
    engine.send(*events)
    engine.look()
    assert not engine.triggers
    for _ in range(6):
        engine.look()
    assert [essence(t) for t in engine.triggers] == [essence(expected)]


def test_a_rate_rule_that_raises_is_named_while_the_others_run(database, monkeypatch):
    monkeypatch.setattr(reference.Drift, "weigh", lambda *_: 1 / 0)
    triggers = replayed(database, traffic(0, 600, 2, 0.5), only(FAILING, DRIFT)).triggers
    assert sorted(t.rule for t in triggers) == ["failing", "rule-erroring"]
    assert any("worse" in t.summary for t in triggers)


def test_a_shorter_bucket_finds_a_jump_sooner(database):
    quick = "{name: quick, kind: drift, metric: failure, bucket: 30s}"
    events = traffic(0, HOUR, 2, 0.03) + traffic(HOUR, 1.5 * HOUR, 2, 0.8)
    times = {t.rule: t.time for t in replayed(database, events, only(DRIFT, quick)).triggers}
    assert times["quick"] < at(HOUR + 180) and times["worse"] > at(HOUR + 900)


def test_an_alarm_on_a_whole_fleet_reads_no_more_rows_for_its_wait_when_history_is_longer(new_database, monkeypatch):
    sizes, query = [], cells.CellReader.query

    def noting_size(reader, sql, columns=None):
        found = query(reader, sql, columns)
        sizes.extend([len(found)] if "step" in found.table.column_names else [])
        return found

    monkeypatch.setattr(cells.CellReader, "query", noting_size)
    rule = only("{name: failing, kind: limit, metric: failure, max_rate: 0.05, by: [environment]}")
    for hours in (1, 12):
        shapes = ((-hours * HOUR, 0, 100, 0), (0, 290, 5, 1))
        events = [e for number in range(5) for shape in shapes for e in traffic(*shape, agent=f"agent-{number}")]
        assert [t.rule for t in replayed(new_database(), events, rule).triggers] == ["failing"]
    short, long = sizes
    assert short == long
