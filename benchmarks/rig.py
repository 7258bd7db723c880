"""Tygel under its default rules, with real Kafka and a hook, all on loopback."""

from contextlib import ExitStack, closing

from tests.support.clickhouse import ClickHouse, cluster_env
from tests.support.kafka import Kafka, Topics
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import Server, eventually


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.workers = []

    def start(self, clustered, policy=""):
        """A cluster is two workers on the tests' front over chDB. Otherwise one worker has an embedded store."""
        self.name = "two workers, ClickHouse over HTTP" if clustered else "one worker, embedded store"
        self.kafka = self.enter_context(Kafka(self.folder / "kafka"))
        self.topics = Topics(self.kafka)
        self.hook = self.enter_context(closing(Receiver()))
        self._policy, self._env = f"{policy}\nhooks: [{self.hook.hook()}]", {**self.topics.env, **HOOK_ENV}
        if clustered:
            self.store = self.enter_context(ClickHouse(self.folder / "clickhouse"))
            self._env |= cluster_env(self.store, "tygel", user="worker")
        for worker in [self.add_worker() for _ in range(1 + clustered)]:
            eventually(worker.ready)
        return self

    def add_worker(self):
        worker = Server(self.folder / f"worker-{len(self.workers)}", self._policy, self._env)
        self.callback(worker.kill)
        self.workers.append(worker)
        return worker.start(wait=False)

    @property
    def pids(self):
        return [worker.process.pid for worker in self.workers]
