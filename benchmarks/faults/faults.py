"""Each fault strikes, yields while events and a breach are sent, checks what must hold meanwhile, and mends.

A fault's second argument waits until the breach has reached the hook. Its third is how long an outage lasts.
"""

import signal
import time
from datetime import datetime, timedelta

from tests.support.events import run
from tests.support.server import eventually
from tygel.clock import wall_clock

POISON = (b'{"a":', b"\xff", None, b'{"type":"heartbeat"}{"type":"heartbeat"}', b"[" * 5000, b'{"type":"agent_run"}')


def kill_of_a_worker(cluster, revoked, outage):
    _, standby = cluster.roles()
    standby.kill()
    yield
    revoked()
    standby.start()


def kill_of_the_judge(cluster, revoked, outage):
    judge, standby = cluster.roles()
    judge.kill()
    yield from _until_takeover(cluster, standby)
    revoked()
    judge.start()


def pause_of_the_judge(cluster, revoked, outage):
    judge, standby = cluster.roles()
    judge.process.send_signal(signal.SIGSTOP)
    yield from _until_takeover(cluster, standby)
    revoked()
    elections = _elections(standby)
    judge.process.send_signal(signal.SIGCONT)
    eventually(lambda: judge.ready() and judge.gate(agent="trusted")["level"] == "bounded_autonomy")
    time.sleep(min(outage, 10))
    assert cluster.roles()[0] is standby, "the judge that woke took office again"
    assert _elections(standby) == elections


def rebalances(cluster, revoked, outage):
    third = cluster.add_worker()
    yield
    eventually(third.ready)
    cluster.remove_worker(third)


def restart_of_the_broker(cluster, revoked, outage):
    judge, _ = cluster.roles()
    cluster.kafka.stop()
    eventually(lambda: "Kafka does not answer" in judge.http.get("/readyz").text)
    cluster.post([run("without-kafka", wall_clock(), agent="over-http")])
    eventually(lambda: judge.counts("over-http"), every=0.5)
    cluster.kafka.start()
    yield


def kill_of_clickhouse(cluster, revoked, outage):
    cluster.store.stop()
    yield from _without_the_store(cluster, outage)
    cluster.store.start()


def pause_of_clickhouse(cluster, revoked, outage):
    cluster.store.process.send_signal(signal.SIGSTOP)
    yield from _without_the_store(cluster, outage / 3)
    cluster.store.process.send_signal(signal.SIGCONT)


def poison_records(cluster, revoked, outage):
    cluster.topics.send(*POISON)
    yield
    notes = eventually(lambda: len(notes := cluster.topics.notes()) >= len(POISON) and notes, every=0.5)
    assert len({(note["partition"], note["offset"]) for note in notes}) == len(POISON)


def hook_down(cluster, revoked, outage):
    cluster.hook.status = 503
    tried = len(cluster.hook.attempts)
    yield
    eventually(lambda: len(cluster.hook.attempts) > tried + 3)
    cluster.hook.status = 200


def _until_takeover(cluster, standby):
    fell_at = wall_clock()
    yield
    eventually(lambda: standby.metric("tygel_judge"), every=0.5)
    took = datetime.fromisoformat(_elections(standby)[-1]["time"]) - fell_at
    assert took > timedelta(0), "the standby was elected before the judge fell"
    cluster.takeovers.append(took.total_seconds())


def _without_the_store(cluster, seconds):
    until = time.monotonic() + seconds
    yield
    for worker in cluster.workers:
        # The gate may still be low from the last fault, and an insert that is sent too soon lands after the pause.
        eventually(lambda worker=worker: not worker.ready())
        worker.reaches("approval_every_action", agent="trusted")
        answer = worker.offer(run("never-acknowledged", wall_clock(), agent="trusted"))
        assert (answer.status_code, "retry-after" in answer.headers) == (503, True)
        assert (worker.http.get("/healthz").status_code, worker.http.get("/readyz").status_code) == (200, 503)
    time.sleep(max(0, until - time.monotonic()))


def _elections(worker):
    return [entry for entry in worker.listed("ledger") if entry["type"] == "judge.elected"]


FAULTS = (
    kill_of_a_worker,
    kill_of_the_judge,
    pause_of_the_judge,
    rebalances,
    restart_of_the_broker,
    kill_of_clickhouse,
    pause_of_clickhouse,
    poison_records,
    hook_down,
)
