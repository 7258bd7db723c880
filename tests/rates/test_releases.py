"""A busy release is judged from its first minutes, however the five-minute buckets fall."""

import pytest

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, traffic

REVOKING = "{name: worse, kind: drift, metric: failure, revoke_to: shadow}"
ALERTING = "{name: rising, kind: drift, metric: failure}"
# Seconds between runs, then the runs and failure rate before the release and after it.
BAD = {
    "one-a-second": (1, 400, 0.02, 200, 0.6),
    "ten-a-second": (0.1, 1000, 0.05, 300, 0.5),
    "from-none": (0.01, 2000, 0, 2000, 0.1),
}
RELEASE = 1000


def released(agent, every, runs_before, rate_before, runs, rate):
    before = traffic(RELEASE - runs_before * every, RELEASE, every, rate_before, agent=agent, prompt_version="p-1")
    return before + traffic(RELEASE, RELEASE + runs * every, every, rate, agent=agent, prompt_version="p-2")


@pytest.fixture(scope="module")
def triggers(triggers_of):
    events = [e for agent, shape in BAD.items() for e in released(agent, *shape)]
    events += [e for number in range(20) for e in released(f"healthy-{number}", 0.5, 250, 0.1, 400, 0.1)]
    events += released("cold-start", 0.5, 500, 0.02, 40, 1)
    events += traffic(RELEASE + 20, RELEASE + 200, 0.5, 0.02, agent="cold-start", prompt_version="p-2")
    return triggers_of(events, only(REVOKING))


def test_a_bad_release_is_revoked_though_the_replay_ends_inside_its_first_bucket(triggers):
    assert sorted(trigger.scope["agent"] for trigger in triggers) == sorted(BAD)
    for trigger in triggers:
        assert (trigger.scope["prompt_version"], trigger.suspects) == ("p-2", ["prompt_version"])
        assert trigger.rollback_to == {"prompt_version": "p-1"}
        assert at(RELEASE) < trigger.time < at(RELEASE + 200)


def test_a_cold_start_that_spoils_a_tenth_of_the_first_bucket_does_not_revoke(triggers_of):
    events = traffic(0, 3000, 1, 0.02, prompt_version="p-1") + traffic(3000, 3036, 1, 1, prompt_version="p-2")
    assert not triggers_of(events + traffic(3036, 4000, 1, 0.02, prompt_version="p-2"), only(REVOKING))


def test_a_busy_canary_is_judged_within_its_first_minute(triggers_of):
    events = traffic(0, 60, 0.05, 0.03, prompt_version="p-1") + traffic(10, 60, 0.1, 0.5, prompt_version="p-2")
    [trigger] = triggers_of(events, only("{name: beside, kind: canary, revoke_to: shadow}"))
    assert trigger.scope["prompt_version"] == "p-2"


def test_live_agrees_with_replay_and_the_alert_stands_until_the_usual_buckets_can_speak(new_database):
    events, policy = released("hr", *BAD["one-a-second"]), only(REVOKING, ALERTING)
    live = Engine(new_database(), policy)
    live.play(events, step=70)
    live.restart()
    live.look(RELEASE + 600)
    expected = replayed(new_database(), events, policy).triggers
    assert {(t.rule, t.status) for t in expected} == {("worse", "firing"), ("rising", "firing")}
    assert {t.id: (t.time, t.status, t.evidence) for t in live.triggers} == {
        t.id: (t.time, t.status, t.evidence) for t in expected
    }
    live.play(traffic(RELEASE + 4000, RELEASE + 4600, 2, 0.02, prompt_version="p-2"), step=600)
    assert {(t.rule, t.status) for t in live.triggers} == {("worse", "firing"), ("rising", "resolved")}
