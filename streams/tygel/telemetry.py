"""Every Prometheus metric, declared once. No label takes a value that a sender can choose without bound."""

from prometheus_client import Counter, Histogram

EVENTS_ACCEPTED = Counter("tygel_events_accepted", "Events stored durably.", ["source"])
EVENTS_REJECTED = Counter("tygel_events_rejected", "Events rejected by the validator.", ["source"])
UNKNOWN_FIELDS = Counter("tygel_unknown_fields", "Fields that were dropped because their name is not known.", ["field"])
LOOK_SECONDS = Histogram("tygel_look_seconds", "How long one of the judge's looks took.", ["look"])
DELIVERIES = Counter("tygel_deliveries", "Attempts to deliver a message.", ["receiver", "result"])
