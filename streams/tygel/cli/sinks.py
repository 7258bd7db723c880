"""Where the command line sends events: a running Tygel, or Kafka."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from tygel.cli.client import CallFailed, Client
from tygel.errors import TygelError
from tygel.events.validate import Rejection

REQUEST_BYTES = 2 * 1024 * 1024
# The pauses before each new try. Sending again is safe, since repeats change no count.
RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15, 30)
_WORTH_RETRYING = (429, 502, 503, 504)
KAFKA_PATIENCE_MS = 30_000


class NotDelivered(TygelError):
    """Kafka did not confirm every event."""


class Sink(Protocol):
    def send(self, texts: Sequence[bytes]) -> list[Rejection]:
        """Returns once all are durable or rejected. Raises a `TygelError` if that is not certain."""

    def close(self) -> None: ...


class HttpSink:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._has_answered = False

    def send(self, texts: Sequence[bytes]) -> list[Rejection]:
        return [
            Rejection(start + rejection["index"], rejection["reason"])
            for start, stop in _requests(texts)
            for rejection in self._post(b"[" + b",".join(texts[start:stop]) + b"]")["rejected"]
        ]

    def close(self) -> None:
        pass

    def _post(self, body: bytes) -> dict[str, list[dict[str, Any]]]:
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                receipt: dict[str, list[dict[str, Any]]] = self._client.call(
                    "POST", "/v1/events", content=body, headers={"content-type": "application/json"}
                )
            except CallFailed as failure:
                # Silence from a Tygel that has answered is a restart. From one that never has, it is a wrong address.
                passing = failure.status in _WORTH_RETRYING or (failure.status is None and self._has_answered)
                if not passing or (pause := next(pauses, None)) is None:
                    raise
                self._has_answered = True
                time.sleep(pause)
            else:
                self._has_answered = True
                return receipt


class KafkaSink:
    def __init__(self, servers: str, topic: str | None = None) -> None:
        from kafka import KafkaProducer

        from tygel.intake.kafka.settings import KafkaSettings
        from tygel.intake.kafka.topics import create_missing

        settings = KafkaSettings.load()
        options = settings.client_options(servers)
        self._topic = topic or settings.topics[0]
        create_missing({self._topic: settings.partitions}, options)
        self._producer = KafkaProducer(
            **options,
            acks="all",
            linger_ms=20,
            batch_size=256 * 1024,
            max_block_ms=KAFKA_PATIENCE_MS,
            request_timeout_ms=KAFKA_PATIENCE_MS // 3,
            delivery_timeout_ms=KAFKA_PATIENCE_MS,
        )

    def send(self, texts: Sequence[bytes]) -> list[Rejection]:
        from kafka.errors import KafkaError

        try:
            receipts = [self._producer.send(self._topic, text) for text in texts]
            self._producer.flush(2 * KAFKA_PATIENCE_MS / 1000)
            for receipt in receipts:
                receipt.get(0)
        except KafkaError as error:
            raise NotDelivered(f"Kafka did not confirm every event on {self._topic}: {error}") from None
        return []

    def close(self) -> None:
        self._producer.close(0)


def _requests(texts: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= REQUEST_BYTES or stop == len(texts):
            yield start, stop
            start, size = stop, 0
