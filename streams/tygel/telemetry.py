"""Every Prometheus metric, declared once. No label takes a value that a sender can choose without bound.

A worker's metrics describe that process, so they are summed over workers. The fleet's describe what all workers
share, so each reports the same and queries take their `max`. docs/metrics.md is made from this file.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily

disable_created_metrics()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class FleetGauge:
    """Read from the ledger or the store when Prometheus asks, so a series goes when its subject does."""

    name: str
    meaning: str
    labels: tuple[str, ...]

    def of(self, values: Mapping[tuple[str, ...], float]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(self.name, self.meaning, labels=self.labels)
        for labels, value in values.items():
            family.add_metric(labels, value)
        return family


WORKER = CollectorRegistry()
ProcessCollector(registry=WORKER)
FLEET: list[FleetGauge] = []


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"tygel_{name}", meaning, labels, registry=WORKER)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"tygel_{name}", meaning, labels, registry=WORKER)


def _fleet(name: str, meaning: str, *labels: str) -> FleetGauge:
    FLEET.append(FleetGauge(f"tygel_{name}", meaning, labels))
    return FLEET[-1]


EVENTS_ACCEPTED = _counter("events_accepted", "Events stored durably.", "source")
EVENTS_REJECTED = _counter("events_rejected", "Events rejected by the validator.", "source")
UNKNOWN_FIELDS = _counter("unknown_fields", "Fields that were dropped because their name is not known.", "field")
KAFKA_LAG = _gauge("kafka_lag_records", "Records that the whole consumer group has not stored yet.", "topic")
INTAKE_BEHIND = _gauge("intake_behind_seconds", "Age of the latest moment before which all that was sent is stored.")
STORE_ERRORS = _counter("store_errors", "Queries and inserts that ClickHouse did not complete.")

IS_JUDGE = _gauge("judge", "1 on the worker that is the judge, else 0.")
STALLED = _gauge("stalled", "1 while this worker's gate gives at most the default level because judging has stopped.")
LAST_LOOK = _gauge("last_look_timestamp_seconds", "When this worker last finished a look as the judge.", "look")
LOOK_SECONDS = Histogram("tygel_look_seconds", "How long one of the judge's looks took.", ["look"], registry=WORKER)
POLICY_RELOAD_FAILING = _gauge(
    "policy_reload_failing", "1 while the policy file is refused, and the last good policy stays in force."
)

DELIVERIES = _counter("deliveries", "Attempts to reach a hook, Kafka or an Alertmanager.", "receiver", "result")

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
UNATTRIBUTED = _fleet("unattributed_events", "Events that arrived 5 to 15 minutes ago, and whose run has not.")
