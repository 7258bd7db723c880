"""A worker's Kafka side alone, in this process."""

import time
from contextlib import contextmanager

from tests.support.server import PATIENCE_SECONDS
from tygel.intake.kafka.worker import KafkaWorker
from tygel.policy.load import parse_policy
from tygel.serve.tasks import Tasks

POLICY = parse_policy("")


@contextmanager
def consuming(monkeypatch, env, writer, alone=True):
    """Yields the worker and its tasks. The test starts the writer, as a task."""
    for name, value in env.items():
        monkeypatch.setenv(name, str(value))
    worker, tasks = KafkaWorker(env["TYGEL_KAFKA"], writer, lambda: POLICY, alone), Tasks()
    tasks.start("kafka", worker.run)
    tasks.start("backlog", worker.measure)
    try:
        yield worker, tasks
    finally:
        tasks.stop.set()
        writer.close()
        assert not tasks.end(time.monotonic() + PATIENCE_SECONDS)
