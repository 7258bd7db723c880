"""Publishes what hooks are told on the decisions topic, in order."""

from collections.abc import Callable

from tygel.deliver.message import Message
from tygel.deliver.outbox import NotDelivered
from tygel.errors import TygelError


class TopicReceiver:
    name = "kafka"

    def __init__(self, publish: Callable[[bytes], None]) -> None:
        self._publish = publish

    def send(self, message: Message) -> None:
        try:
            self._publish(message.body.encode())
        except TygelError as error:
            raise NotDelivered(str(error)) from None

    def close(self) -> None:
        """The producer belongs to the worker, and outlives a term as judge."""
