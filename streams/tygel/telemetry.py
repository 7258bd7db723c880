"""Every Prometheus metric, declared once. No label takes a value that a sender can choose without bound.

A worker's metrics describe that process, so they are summed over workers. The fleet's describe what all workers
share, so each reports the same and queries take their `max`. docs/metrics.md is made from this file.
"""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

WORKER = CollectorRegistry()
ProcessCollector(registry=WORKER)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"tygel_{name}", meaning, labels, registry=WORKER)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"tygel_{name}", meaning, labels, registry=WORKER)


EVENTS_ACCEPTED = _counter("events_accepted", "Events stored durably.", "source")
EVENTS_REJECTED = _counter("events_rejected", "Events rejected by the validator.", "source")
UNKNOWN_FIELDS = _counter("unknown_fields", "Fields that were dropped because their name is not known.", "field")
KAFKA_LAG = _gauge("kafka_lag_records", "Records not yet stored, in the partitions that this worker holds.", "topic")
INTAKE_BEHIND = _gauge("intake_behind_seconds", "For how long intake has not been caught up; 0 while it is.")
STORE_ERRORS = _counter("store_errors", "Queries and inserts that ClickHouse did not complete.")

IS_JUDGE = _gauge("judge", "1 on the worker that is the judge, else 0.")
STALLED = _gauge("stalled", "1 while this worker's gate gives at most the default level because judging has stopped.")
LAST_LOOK = _gauge("last_look_timestamp_seconds", "When this worker last finished a look as the judge.", "look")
LOOK_SECONDS = Histogram("tygel_look_seconds", "How long one of the judge's looks took.", ["look"], registry=WORKER)
POLICY_RELOAD_FAILING = _gauge(
    "policy_reload_failing", "1 while the policy file is refused, and the last good policy stays in force."
)

DELIVERIES = _counter("deliveries", "Attempts to deliver a message to a hook or to Kafka.", "receiver", "result")
