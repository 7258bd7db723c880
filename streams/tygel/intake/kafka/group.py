"""Keeps a consumer group to the workers of one store. Any other member takes events that the judge never sees."""

import threading
import time
from collections.abc import Mapping
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import CoordinatorNotAvailableError

from tygel.intake.kafka.topics import KafkaRefused, administering


def trespass(admin: KafkaAdminClient, group: str, client_id: str) -> str | None:
    """The workers of one store share a `client_id`."""
    try:
        members = admin.describe_groups([group])[group]["members"]
    except CoordinatorNotAvailableError:
        # A new Kafka has no groups yet.
        return None
    hosts = sorted({member["client_host"].lstrip("/") for member in members if member["client_id"] != client_id})
    if not hosts:
        return None
    return (
        f"the consumer group {group} is also used from {', '.join(hosts)}, by something that does not share this "
        "store; set the same TYGEL_CLICKHOUSE on all workers, or choose another TYGEL_KAFKA_GROUP"
    )


def refuse_to_share(group: str, options: Mapping[str, Any], patience: float, stop: threading.Event) -> None:
    """Waits `patience` seconds for the group's other users to go, since a dead one stays listed for a while."""
    deadline = time.monotonic() + patience
    with administering(options) as admin:
        while (problem := trespass(admin, group, options["client_id"])) and not stop.wait(0.5):
            if time.monotonic() > deadline:
                raise KafkaRefused(problem)
