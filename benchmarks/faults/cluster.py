"""Two workers with a broker, a store and a hook, all on loopback."""

import json
import signal
from collections import Counter, defaultdict

import httpx

from benchmarks.rig import Rig
from tests.support.events import texts
from tests.support.server import eventually

POLICY = """
grants: [{agent: trusted, level: bounded_autonomy}]
rules:
  - {name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}
  - {name: too-many-failures, kind: limit, metric: failure, max_rate: 0.2, revoke_to: recommend_only}
"""
LINES_PER_RECORD = 50


class Cluster(Rig):
    """Keeps a plain count of what it was sent."""

    def __init__(self, folder):
        super().__init__(folder)
        self.runs = defaultdict(Counter)
        self.labels = defaultdict(set)
        self.takeovers = []
        self._agent_of = {}

    def start(self):
        return super().start(clustered=True, policy=POLICY)

    def remove_worker(self, worker):
        worker.kill(signal.SIGTERM)
        assert worker.process.returncode == 0, worker.log
        self.workers.remove(worker)

    def roles(self):
        """The judge and a standby, once there is exactly one judge."""

        def judges():
            found = [worker for worker in self.workers if worker.metric("tygel_judge")]
            return len(found) == 1 and found

        [judge] = eventually(judges, every=0.25)
        return judge, next(worker for worker in self.workers if worker is not judge)

    def produce(self, events):
        """Half go as one event to a record, and half as many lines to a record."""
        lines = self._counted(events)
        half = len(lines) // 2
        packed = (b"\n".join(lines[at : at + LINES_PER_RECORD]) for at in range(half, len(lines), LINES_PER_RECORD))
        self.topics.send(*lines[:half], *packed)

    def post(self, events):
        """As a good sender would: to each worker in turn, until one acknowledges them."""
        lines = self._counted(events)

        def acknowledged(worker):
            try:
                return worker.offer(*lines).raise_for_status().json()["accepted"] == len(lines)
            except httpx.HTTPError:
                return False

        eventually(lambda: any(map(acknowledged, self.workers)), every=0.5)

    def revocations(self):
        return [message["data"] for message in self.hook.messages if message["type"] == "autonomy.revoked"]

    def expected_counts(self):
        counts = {agent: Counter(count) for agent, count in self.runs.items()}
        for metric, run_ids in self.labels.items():
            for run_id in run_ids:
                counts[self._agent_of[run_id]][metric] += 1
        return {agent: +count for agent, count in counts.items()}

    def stored_counts(self):
        counts = defaultdict(Counter)
        for row in self.workers[0].listed("configurations"):
            metrics = {name: row["metrics"][name]["k"] for name in ("failure", "override", "refusal", "injection")}
            counts[row["agent"]].update(runs=row["runs"], **metrics)
        return {agent: +count for agent, count in counts.items()}

    def _counted(self, events):
        lines = texts(events)
        for event in map(json.loads, lines):
            if event["type"] == "agent_run":
                self._agent_of[event["run_id"]] = event["agent"]
                self.runs[event["agent"]].update(runs=1, failure=event["outcome"] == "failure")
            elif event.get("result") != "no_match":
                self.labels[event["type"]].add(event["run_id"])
        return lines
