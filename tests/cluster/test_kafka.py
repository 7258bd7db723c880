"""One worker with an embedded store, on real Kafka."""

import json
import threading
import time
from contextlib import closing, contextmanager

import pytest
from kafka import KafkaConsumer

from tests.support import agentdojo
from tests.support.events import event, hijack, run, texts
from tests.support.kafka import Topics, once_reachable
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import PATIENCE_SECONDS, Server, eventually, tygel
from tygel.clock import wall_clock
from tygel.intake.kafka.group import refuse_to_share
from tygel.intake.kafka.topics import KafkaRefused

POLICY = """
default_rules: false
rules:
  - {{name: hijacked, kind: blocker, when: {{type: injection, result: succeeded}}, match: {{tenant: live}},
     revoke_to: shadow}}
  - {{name: blind, kind: blindness, after: 6s, revoke_to: shadow}}
hooks: [{hook}]
"""
TOPICS = ("runs", "overrides", "refusals", "injections")


@pytest.fixture(scope="module")
def topics(kafka):
    return Topics(kafka, TOPICS, partitions=2)


@pytest.fixture(scope="module")
def hook():
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture(scope="module")
def worker(tmp_path_factory, topics, hook):
    server = Server(tmp_path_factory.mktemp("worker"), POLICY.format(hook=hook.hook()), {**topics.env, **HOOK_ENV})
    try:
        yield server.start()
    finally:
        server.kill()


def test_missing_topics_are_created(worker, topics):
    names = [*topics.names, topics.rejected, topics.decisions]
    described = topics.kafka.administer(lambda admin: admin.describe_topics(names))
    assert {topic["name"]: len(topic["partitions"]) for topic in described} == {
        **dict.fromkeys(topics.names, 2),
        topics.rejected: 1,
        topics.decisions: 1,
    }


def test_a_run_is_joined_with_its_labels_from_other_topics(worker, topics):
    now = wall_clock()
    topics.send(event("injection", now, run_id="joined", result="blocked"), topic=3)
    topics.send(event("refusal", now, run_id="joined"), topic=2)
    topics.send(event("override", now, run_id="joined"), topic=1)
    topics.send(run("joined", now, agent="joined"))
    eventually(lambda: worker.counts("joined") == {"runs": 1, "override": 1, "refusal": 1, "injection": 1})


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_records_of_one_event_or_many_lines_are_read_in_every_codec(worker, topics, codec):
    lines = texts(run(f"{codec}-{i}", wall_clock(), agent=f"codec-{codec}") for i in range(300))
    topics.send(*lines[:100], b"\n".join(lines[100:200]), b"\r\n".join(lines[150:]) + b"\n", compression_type=codec)
    eventually(lambda: worker.counts(f"codec-{codec}") == {"runs": 300})


def test_poison_is_rejected_alone_with_its_place_and_without_its_text(worker, topics):
    first, last = texts(run(f"poison-{i}", wall_clock(), agent="poisoned") for i in range(2))
    earlier = len(topics.notes())
    topics.send(first, b'{"private":', b"\xff", None, first + last, last)
    eventually(lambda: worker.counts("poisoned") == {"runs": 2} and not topics.uncommitted())
    notes = eventually(lambda: topics.notes()[earlier:], every=0.5)
    assert len({(note["topic"], note["partition"], note["offset"]) for note in notes}) == len(notes) == 4
    assert all(note["reason"] for note in notes)
    assert "private" not in json.dumps(notes) + worker.log


def test_a_header_that_is_not_utf8_costs_its_own_batch_and_no_more(worker, topics):
    class NotText(str):
        def encode(self, *_):
            return b"\xff"

    lines = texts(run(f"header-{i}", wall_clock(), agent="headers") for i in range(7))
    with closing(topics.producer()) as producer:
        for index, line in enumerate(lines):
            headers = [(NotText("x"), b"")] if index == 3 else []
            producer.send(topics.names[0], line, partition=index % 2, headers=headers).get(PATIENCE_SECONDS)
    eventually(lambda: worker.counts("headers") == {"runs": 6} and not topics.uncommitted())
    assert len(eventually(lambda: [note for note in topics.notes() if "not UTF-8" in note["reason"]], every=0.5)) == 1


def test_an_aborted_transaction_is_not_counted_and_leaves_no_lag(worker, topics):
    with closing(topics.producer(transactional_id=topics.group)) as producer:
        producer.init_transactions()
        for run_id, end in (("kept", producer.commit_transaction), ("aborted", producer.abort_transaction)):
            producer.begin_transaction()
            [line] = texts([run(run_id, wall_clock(), agent="transacted")])
            producer.send(topics.names[0], line).get(PATIENCE_SECONDS)
            end()
    eventually(lambda: not topics.uncommitted())
    eventually(lambda: worker.counts("transacted") == {"runs": 1})


@pytest.mark.parametrize("order", ["before", "after"])
def test_a_successful_injection_reaches_the_gate_the_hook_and_the_topic(worker, topics, hook, order):
    agent = f"hijacked-{order}"
    events = [hijack(agent, wall_clock()), run(agent, wall_clock(), agent=agent, tenant="live")]
    for sent in events if order == "before" else reversed(events):
        topics.send(sent)
        eventually(lambda: not topics.uncommitted())
    [message] = eventually(lambda: hook.revocations(agent))
    answer = worker.gate(agent=agent)
    assert (answer["level"], answer["trigger_ids"]) == ("shadow", [message["data"]["id"]])
    eventually(lambda: message in topics.read(topics.decisions))


def test_real_runs_are_counted_exactly(worker, topics):
    topics.send(*agentdojo.lines(), compression_type="lz4")
    expected = agentdojo.recount()
    eventually(lambda: agentdojo.counted(worker.listed("configurations")).items() >= expected.items(), every=0.5)


def test_nobody_is_blind_while_a_consumer_is_paused(worker, topics, hook):
    """Both are heard once. The one then stops cleanly, but its word of that waits in the paused partition."""
    with closing(topics.producer()) as producer, paused_member(topics) as held:
        # The farewell goes first, so that intake is behind before any silence begins.
        began = wall_clock()
        [farewell] = texts([event("heartbeat", wall_clock(), agent="queued", stopping=True)])
        producer.send(held.topic, farewell, partition=held.partition).get(PATIENCE_SECONDS)
        worker.send(*(event("heartbeat", began, agent=agent) for agent in ("queued", "gone")))
        until, told = time.monotonic() + 8, {"intake is behind", "something else consumes in this Kafka group"}

        def lag_is_told():
            return time.monotonic() > until and told <= set(worker.http.get("/readyz").json()["warnings"])

        eventually(lag_is_told, every=0.5)
        assert not hook.revocations("queued") + hook.revocations("gone")
    eventually(lambda: hook.revocations("gone"))
    assert not worker.gate(agent="queued")["trigger_ids"]


@contextmanager
def paused_member(topics):
    """Joins the worker's group and reads nothing. Yields one of the partitions that it holds."""
    with closing(KafkaConsumer(**topics.kafka.options, group_id=topics.group, enable_auto_commit=False)) as member:
        member.subscribe(topics.names)
        held = eventually(lambda: (member.poll(100), member.assignment())[1])
        member.pause(*held)
        yield min(held)


def test_a_worker_with_another_store_does_not_join_the_group(worker, topics):
    options = {**topics.kafka.options, "client_id": "tygel-another"}
    with pytest.raises(KafkaRefused, match="does not share this store"):
        once_reachable(lambda: refuse_to_share(topics.group, options, 0, threading.Event()))


def test_an_export_replays_to_the_same_counts(worker, topics, tmp_path):
    sent = [run(f"exported-{i}", i, "success" if i % 4 else "failure", "exported") for i in range(100)]
    topics.send(*sent, event("override", 7, run_id="exported-5"))
    eventually(lambda: worker.counts("exported").get("runs") == 100 and not topics.uncommitted())
    file, span = tmp_path / "events.jsonl", ("--since", "2026-12-01", "--until", "2026-12-01T00:01:00Z")
    assert tygel("export", *span, "-o", file, "--url", worker.url, "--data", worker.data).returncode == 0
    replayed = json.loads(tygel("replay", file, "--json").stdout)
    [counted] = [each for each in replayed["configurations"] if each["agent"] == "exported"]
    assert (replayed["rejected"], counted["runs"]) == (0, 60)
    assert (counted["metrics"]["failure"]["k"], counted["metrics"]["override"]["k"]) == (15, 1)


def test_each_line_of_the_log_is_json(worker):
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert lines and all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
