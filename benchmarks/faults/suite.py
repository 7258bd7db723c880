"""Runs the faults one after another on one cluster, and then checks every count and every trigger."""

import time
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from benchmarks.fleet import fleet_lines
from tests.support.events import hijack, run
from tests.support.server import eventually
from tygel.clock import wall_clock
from tygel.judge.lag import INTAKE_BEHIND

RULES = ("hijacked", "too-many-failures")


def strike(cluster, faults, events, outage):
    """Yields, for each fault, the seconds from its breach being sent to its two revocations reaching the hook."""
    healthy, share = fleet_lines(events, per_second=1000), -(-events // len(faults))
    for fault in faults:
        name, lines = fault.__name__, list(islice(healthy, share))
        posted, before, during = lines[: share // 20], lines[share // 20 : share // 2], lines[share // 2 :]

        def revoked(name=name):
            eventually(lambda: _breaches([name]) <= set(map(_subject, cluster.revocations())), every=0.2)

        cluster.post(posted)
        cluster.produce(before)
        with contextmanager(fault)(cluster, revoked, outage):
            cluster.produce(_breach(name))
            sent_at = time.time()
            cluster.produce(during)
        revoked()
        told_at = max(
            attempt.at for attempt in cluster.hook.attempts if attempt.status == 200 and name.encode() in attempt.body
        )
        yield name, told_at - sent_at


def verify(cluster, faults):
    """Returns how many messages the hook got more than once, which a crash allows."""
    eventually(lambda: not cluster.topics.uncommitted(), every=0.5)
    expected = cluster.expected_counts()
    eventually(lambda: cluster.stored_counts() == expected, every=1)

    breaches = _breaches(fault.__name__ for fault in faults)
    for worker in cluster.workers:
        worker.reaches("bounded_autonomy", agent="trusted")
        triggers = worker.listed("triggers")
        raised = Counter(_subject(trigger) for trigger in triggers if trigger["rule"] != INTAKE_BEHIND.name)
        assert breaches <= raised.keys() and set(raised.values()) == {1}, raised
        assert {agent for _, agent in raised} == {agent for _, agent in breaches}, raised
        assert {worker.gate(agent=agent)["writes"] for _, agent in breaches} == {"deny"}

    def announced():
        return {trigger["id"] for trigger in worker.listed("triggers")}

    for read in (lambda: cluster.hook.messages, lambda: cluster.topics.read(cluster.topics.decisions)):
        eventually(lambda read=read: {message["data"]["id"] for message in read()} == announced(), every=0.5)
        firsts = list(dict.fromkeys(message["sequence"] for message in read()))
        assert firsts == sorted(firsts)
    return len(cluster.hook.acknowledged) - len(cluster.hook.messages)


def _breach(name):
    """One agent is hijacked, and another fails four runs in five."""
    start = wall_clock() - timedelta(minutes=30)
    failing = [
        run(f"{name}-{i}", start + timedelta(seconds=i), "failure" if i % 5 else "success", f"{RULES[1]}:{name}")
        for i in range(120)
    ]
    return [hijack(name, wall_clock()), *failing, run(name, wall_clock(), agent=f"{RULES[0]}:{name}")]


def _breaches(names):
    return {(rule, f"{rule}:{name}") for name in names for rule in RULES}


def _subject(trigger):
    return trigger["rule"], trigger["scope"].get("agent")
