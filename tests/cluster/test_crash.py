"""kill -9 of a worker with an embedded store, while it is storing, judging and delivering."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest

from tests.support.engine import replayed
from tests.support.events import hijack, run, texts
from tests.support.kafka import Topics
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import Server, eventually
from tygel.clock import wall_clock

RULES = """
default_rules: false
rules:
  - {name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}
  - {name: failing, kind: limit, metric: failure, max_rate: 0.2, revoke_to: recommend_only}
"""
BATCH = 500
HALF = 12


def batch(agent, number):
    return [run(f"{agent}-{number}-{i}", wall_clock(), agent=agent) for i in range(BATCH)]


@pytest.fixture(scope="module")
def crash(tmp_path_factory, kafka):
    topics, began = Topics(kafka), wall_clock() - timedelta(hours=1)
    breach = [run(f"half-{i}", began + timedelta(seconds=i), "failure" if i % 5 else "success") for i in range(60)]
    acknowledged, produced = [], []

    def keep_posting(agent):
        with suppress(httpx.TransportError):
            for number in itertools.count():
                worker.send(*batch(agent, number))
                acknowledged.append(agent)

    def keep_producing():
        while worker.process.poll() is None:
            produced.append(len(produced))
            topics.send(b"\n".join(texts(batch("produced", produced[-1]))))

    with closing(Receiver(status=503)) as hook, ThreadPoolExecutor() as threads:
        worker = Server(tmp_path_factory.mktemp("crash"), f"{RULES}hooks: [{hook.hook()}]", {**topics.env, **HOOK_ENV})
        try:
            worker.start()
            # In one record, since the failures alone, from the partitions that are read first, could be a breach.
            first = [run("taken", wall_clock(), agent="taken"), hijack("taken", wall_clock()), *breach[:HALF]]
            topics.send(b"\n".join(texts(first)))
            eventually(lambda: hook.attempts and worker.counts("hr").get("runs") == HALF)
            before = worker.listed("triggers")
            sending = [threads.submit(keep_producing), *(threads.submit(keep_posting, agent) for agent in "ab")]
            eventually(lambda: len(acknowledged) >= 6 and len(produced) >= 3, every=0.005)
            worker.kill()
            for future in sending:
                future.result()
            hook.status = 200
            worker.start()
            yield SimpleNamespace(
                worker=worker,
                topics=topics,
                hook=hook,
                breach=breach,
                before=before,
                acknowledged=acknowledged,
                produced=produced,
            )
        finally:
            worker.kill()


def test_nothing_acknowledged_is_lost_and_a_request_is_stored_whole_or_not_at_all(crash):
    for agent in "ab":
        told = crash.acknowledged.count(agent) * BATCH
        eventually(lambda agent=agent, told=told: crash.worker.counts(agent).get("runs", 0) in (told, told + BATCH))


def test_what_kafka_held_is_counted_once(crash):
    eventually(lambda: crash.worker.counts("produced") == {"runs": len(crash.produced) * BATCH})


def test_no_cap_is_lifted(crash):
    assert crash.worker.gate(agent="taken")["trigger_ids"] == [trigger["id"] for trigger in crash.before]


def test_a_decision_that_was_not_sent_is_sent_under_the_same_id(crash):
    [message] = eventually(lambda: crash.hook.revocations("taken"))
    assert message["data"]["id"] == crash.before[0]["id"]
    attempts = [attempt for attempt in crash.hook.attempts if b'"taken"' in attempt.body]
    assert len(attempts) > 1 and len({attempt.headers["webhook-id"] for attempt in attempts}) == 1


def test_half_a_breach_and_then_the_other_half_gives_the_trigger_of_the_whole(crash, database):
    assert [trigger["rule"] for trigger in crash.before] == ["hijacked"]
    crash.topics.send(b"\n".join(texts(crash.breach[HALF:])))
    [message] = eventually(lambda: crash.hook.revocations("hr"))
    [whole] = replayed(database, crash.breach, RULES).model_dump(mode="json")["triggers"]
    for key in ("id", "scope", "summary"):
        assert message["data"][key] == whole[key]
