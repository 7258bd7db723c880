"""Every Prometheus metric, declared once. No label takes a value that a sender can choose without bound.

A worker's metrics describe that process. The fleet's describe what all workers share, so queries take their `max`.
docs/metrics.md is made from this file, by `python -m scripts.generate`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily

disable_created_metrics()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Declared:
    name: str
    type: str
    meaning: str
    labels: tuple[str, ...]


class FleetGauge(Declared):
    """Read from the ledger or the store when Prometheus asks, so a series goes when its subject does."""

    def of(self, values: Mapping[tuple[str, ...], float]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(self.name, self.meaning, labels=self.labels)
        for labels, value in values.items():
            family.add_metric(labels, value)
        return family


M = TypeVar("M", Counter, Gauge, Histogram)

WORKER = CollectorRegistry()
ProcessCollector(registry=WORKER)
OF_WORKER: list[Declared] = []
OF_FLEET: list[Declared] = []


def _worker(kind: type[M], name: str, meaning: str, *labels: str) -> M:
    OF_WORKER.append(Declared(f"tygel_{name}", kind.__name__.lower(), meaning, labels))
    return kind(f"tygel_{name}", meaning, labels, registry=WORKER)


def _fleet(name: str, meaning: str, *labels: str) -> FleetGauge:
    OF_FLEET.append(gauge := FleetGauge(f"tygel_{name}", "gauge", meaning, labels))
    return gauge


EVENTS_ACCEPTED = _worker(Counter, "events_accepted_total", "Events stored durably.", "source")
EVENTS_REJECTED = _worker(Counter, "events_rejected_total", "Events rejected by the validator.", "source")
UNKNOWN_FIELDS = _worker(
    Counter, "unknown_fields_total", "Fields that were dropped because their name is not known.", "field"
)
KAFKA_LAG = _worker(
    Gauge, "kafka_lag_records", "Records that the whole group has not stored yet. Take the max.", "topic"
)
INTAKE_BEHIND = _worker(Gauge, "intake_behind_seconds", "How long the oldest event not yet stored may have waited.")
STORE_ERRORS = _worker(Counter, "store_errors_total", "Queries and inserts that ClickHouse did not complete.")

IS_JUDGE = _worker(Gauge, "judge", "1 on the worker that is the judge, else 0.")
STALLED = _worker(
    Gauge, "stalled", "1 while this worker's gate gives at most the default level because judging has stopped."
)
LAST_LOOK = _worker(Gauge, "last_look_timestamp_seconds", "When this worker last finished a look as the judge.", "look")
LOOK_SECONDS = _worker(Histogram, "look_seconds", "How long the judge's looks took: urgent or thorough.", "look")
POLICY_RELOAD_FAILING = _worker(
    Gauge, "policy_reload_failing", "1 while the policy file is refused, and the last good policy stays in force."
)

DELIVERIES = _worker(
    Counter, "deliveries_total", "Attempts to reach a hook, Kafka or an Alertmanager.", "receiver", "result"
)

LEDGER_SEQUENCE = _fleet("ledger_sequence", "How many entries the ledger has.")
LEDGER_HEAD = _fleet("ledger_head", "The newest entry's number and hash, to check the ledger against later.", "hash")
POLICY = _fleet("policy_info", "1 for the policy in force.", "digest")
TRIGGERS_STANDING = _fleet(
    "triggers_standing", "Triggers that stand. The response is revoke, alert or observe.", "rule", "response"
)
TRIGGER_TIME = _fleet(
    "trigger_timestamp_seconds",
    "When each standing trigger was decided.",
    *("trigger_id", "rule", "response", "agent", "environment", "level_change", "suspects", "url"),
)
UNDELIVERED = _fleet("undelivered_messages", "Decisions that a hook or Kafka has not acknowledged.", "receiver")
OLDEST_UNDELIVERED = _fleet("oldest_undelivered_seconds", "How long the first of them has waited.", "receiver")

_AGENT = ("agent", "environment")
CONFIGURATIONS = _fleet("configurations", "Configurations, by effective level and state.", "level", "state")
AGENT_LEVEL = _fleet(
    "agent_level", "The lowest level of an agent's current configurations: 0 is offline, 6 bounded_autonomy.", *_AGENT
)
AGENT_STATE = _fleet("agent_state", "1 for the worst state of an agent's current configurations.", *_AGENT, "state")
AGENT_RELEASE = _fleet("agent_release_timestamp_seconds", "When an agent's newest configuration first ran.", *_AGENT)
RECENT_RUNS = _fleet("recent_runs", "Runs that began in the last hour.", *_AGENT)
RECENT_K = _fleet("recent_rate_k", "Of those runs, the k of a rate.", *_AGENT, "metric")
RECENT_N = _fleet("recent_rate_n", "Of those runs, the n of a rate.", *_AGENT, "metric")
RECENT_INCIDENTS = _fleet("recent_incidents", "Incidents that began in the last 24 hours.", "kind")
UNATTRIBUTED = _fleet("unattributed_events", "Events that arrived 5 to 15 minutes ago, and whose run has not.")
