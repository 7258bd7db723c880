"""Creates the topics that Tygel needs."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, errors

from tygel.errors import TygelError

# It logs every attempt to connect. What matters reaches the caller as an error.
logging.getLogger("kafka").setLevel(logging.CRITICAL)

TIMEOUT_MS = 5000
_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError, errors.AuthorizationError)


class KafkaUnreachable(TygelError):
    """Kafka did not answer, or cannot yet. Trying again may help."""


class KafkaRefused(TygelError):
    """Kafka answered, and will not do it."""


@contextmanager
def administering(options: Mapping[str, Any]) -> Iterator[KafkaAdminClient]:
    """`options` come from `KafkaSettings.client_options`."""
    where = f"Kafka at {','.join(options['bootstrap_servers'])}"
    timeouts = {"request_timeout_ms": TIMEOUT_MS, "bootstrap_timeout_ms": TIMEOUT_MS, "reconnect_backoff_max_ms": 1000}
    try:
        with closing(KafkaAdminClient(**options, **timeouts)) as admin:
            yield admin
    except _REFUSALS as error:
        raise KafkaRefused(f"{where} refused Tygel: {error}") from None
    except (errors.KafkaError, OSError) as error:
        raise KafkaUnreachable(f"{where} does not answer over {options['security_protocol']}: {error}") from None


def create_missing(partitions: Mapping[str, int], options: Mapping[str, Any]) -> None:
    """Takes each topic's number of partitions. The number of replicas is the broker's default."""
    with administering(options) as admin:
        present = set(admin.list_topics())
        if missing := {name: {"num_partitions": count} for name, count in partitions.items() if name not in present}:
            for topic in admin.create_topics(missing, raise_errors=False)["topics"]:
                if topic["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                    error = errors.for_code(topic["error_code"])
                    kind = KafkaUnreachable if error.retriable else KafkaRefused
                    raise kind(f"Kafka did not create the topic {topic['name']}: {topic['error_message'] or error()}")
            admin.wait_for_topics(list(missing))
