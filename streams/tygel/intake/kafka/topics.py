"""Creates the topics that Tygel needs."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from aiokafka import errors as async_errors
from aiokafka.conn import create_conn, get_ip_port_afi
from kafka import KafkaAdminClient, errors

from tygel.errors import TygelError

# They log every attempt to connect. What matters reaches the caller as an error.
for library in ("kafka", "aiokafka"):
    logging.getLogger(library).setLevel(logging.CRITICAL)

TIMEOUT_MS = 5000
_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.AuthorizationError,
    async_errors.SaslAuthenticationFailed,
    async_errors.UnsupportedSaslMechanismError,
)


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
    except (errors.KafkaError, OSError) as error:
        cause = (isinstance(error, errors.KafkaTimeoutError) and asyncio.run(_failure_to_connect(**options))) or error
        if isinstance(cause, _REFUSALS):
            raise KafkaRefused(f"{where} refused Tygel: {cause}") from None
        raise KafkaUnreachable(f"{where} does not answer over {options['security_protocol']}: {cause}") from None


async def _failure_to_connect(bootstrap_servers: list[str], **options: Any) -> Exception | None:
    """kafka-python reports a wrong password and an untrusted certificate alike as a timeout."""
    host, port, _ = get_ip_port_afi(bootstrap_servers[0])
    try:
        (await create_conn(host, port, request_timeout_ms=TIMEOUT_MS, **options)).close()
    except (async_errors.KafkaError, OSError) as error:
        return error if str(error) else None
    return None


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
