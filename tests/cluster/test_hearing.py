"""What a worker believes it has heard, on a clock that the test moves."""

from kafka import TopicPartition

from tests.support.engine import Engine, only
from tests.support.events import at, event
from tygel.intake.kafka.backlog import MAX_MARKS, Backlog
from tygel.serve.hearing import Hearing

BUSY, IDLE = TopicPartition("events", 0), TopicPartition("events", 1)


def test_an_idle_partition_holds_nothing_back_and_a_lagging_one_does():
    backlog = Backlog()
    backlog.note(at(1), {BUSY: 10, IDLE: 0}, {BUSY: 5, IDLE: 0})
    backlog.note(at(2), {BUSY: 20, IDLE: 0}, {BUSY: 10, IDLE: 0})
    assert backlog.heard_through == at(1)


def test_a_long_lag_is_still_followed_closely():
    backlog, seconds = Backlog(), 5 * MAX_MARKS
    for second in range(1, seconds):
        backlog.note(at(second), {BUSY: second}, {BUSY: 0})
    backlog.note(at(seconds), {BUSY: seconds}, {BUSY: seconds - 100})
    assert at(seconds - 110) < backlog.heard_through <= at(seconds - 100)


def test_a_worker_that_wakes_from_a_pause_doubts_itself_for_a_while():
    now = at(0)
    hearing = Hearing(lambda: now)
    assert hearing.awake()
    now = at(60)
    assert not hearing.awake()
    for second in range(60, 66):
        now = at(second)
        hearing.tick(now)
        assert hearing.awake() == (second >= 64)


def test_a_consumer_paused_for_ten_minutes_raises_one_alert_and_blinds_nobody(database):
    engine = Engine(database, only("{name: blind, kind: blindness, after: 5m, revoke_to: shadow}"))
    hearing = Hearing(lambda: engine.now)

    def look(now, stored_through):
        engine.now = at(now)
        hearing.tick(at(stored_through))
        engine.judge.look_once(hearing.moment())

    engine.send(event("heartbeat", 0, agent="hr"))
    for now in range(0, 600, 30):
        look(now, stored_through=0)
    assert [(trigger.rule, trigger.status) for trigger in engine.triggers] == [("intake-behind", "firing")]
    for now, through in ((610, 200), (630, 400), (650, 600), (660, 660)):
        engine.send(event("heartbeat", through, agent="hr"))
        look(now, through)
    assert [(trigger.rule, trigger.status) for trigger in engine.triggers] == [("intake-behind", "resolved")]
