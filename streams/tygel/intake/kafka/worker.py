"""The Faust app. It hosts the batch consumer, holds the election of the judge, and publishes."""

import asyncio
import logging
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import faust
from aiokafka.errors import KafkaError
from faust.exceptions import ConsumerNotStarted, NotReady
from faust.types.auth import CredentialsT

from tygel.intake.kafka.backlog import Backlog
from tygel.intake.kafka.consumer import PATIENCE_SECONDS, RETRY_SECONDS, SESSION_SECONDS, BatchConsumer
from tygel.intake.kafka.group import refuse_to_share
from tygel.intake.kafka.settings import KafkaSettings
from tygel.intake.kafka.topics import KafkaRefused, KafkaUnreachable, create_missing
from tygel.policy.model import Policy
from tygel.store.writer import SharedWriter

log = logging.getLogger(__name__)

# These tell of every step and every attempt to connect. `Backlog` says once that Kafka is away.
for library in ("faust", "mode"):
    logging.getLogger(library).setLevel(logging.ERROR)


class KafkaWorker:
    """`run` and `measure` belong in a thread each. They outlast a broker's absence, and raise on anything else."""

    def __init__(self, servers: str, writer: SharedWriter, policy: Callable[[], Policy], alone: bool) -> None:
        """A worker with an embedded store is `alone`: no other could judge its events, so it needs no election."""
        self.settings = KafkaSettings.load()
        self.backlog = Backlog()
        self._options = self.settings.client_options(servers)
        self._writer, self._policy, self._alone = writer, policy, alone
        self._app: faust.App | None = None
        self._consumer: BatchConsumer | None = None
        self._joined = False

    def belong_to(self, store: str) -> None:
        """Call it before `run` and `measure`, with what tells this worker's store from any other."""
        self._options["client_id"] = f"tygel-{store}"

    def joined(self) -> bool:
        """Whether this worker has been given its share of the partitions, at any time since it started."""
        self._joined = self._joined or bool(self._consumer and self._consumer.joined)
        return self._joined

    def leads(self) -> bool:
        """Faust's word. It is out of date for a moment after this process has been paused."""
        app = self._app
        with suppress(ConsumerNotStarted):
            return self._alone or bool(app and app.is_leader() and not self.backlog.problem)
        return False

    def publish_decision(self, body: bytes) -> None:
        """For any thread. Blocks until Kafka has it, or raises `KafkaUnreachable`."""
        if not (app := self._app):
            raise KafkaUnreachable("not connected")
        sending = self._publish(self.settings.decisions_topic, [body], partition=0)
        try:
            asyncio.run_coroutine_threadsafe(sending, app.loop).result(3 * PATIENCE_SECONDS)
        except (TimeoutError, KafkaError, NotReady, RuntimeError) as error:
            raise KafkaUnreachable(type(error).__name__) from None

    def measure(self, stop: threading.Event) -> None:
        self.backlog.follow(self.settings, self._options, stop)

    def run(self, stop: threading.Event) -> None:
        settings = self.settings
        topics = dict.fromkeys(settings.topics, settings.partitions)
        topics |= {settings.rejected_topic: 1, settings.decisions_topic: 1}
        if not self._alone:
            topics[f"{settings.group}-judge-__assignor-__leader"] = 1
        while not stop.is_set():
            try:
                create_missing(topics, self._options)
                if not self._consumer:
                    refuse_to_share(settings.group, self._options, 1.5 * SESSION_SECONDS, stop)
                # Faust insists on a folder, and keeps nothing in it when there are no tables.
                with tempfile.TemporaryDirectory(prefix="tygel-faust-") as folder:
                    asyncio.run(self._host(folder, stop))
            except (KafkaUnreachable, KafkaRefused, KafkaError) as error:
                # At the start a refusal is a mistake in the settings. Later, the gate must go on answering.
                if isinstance(error, KafkaRefused) and not self._consumer:
                    raise
                log.warning("%s; trying again", error)
                stop.wait(RETRY_SECONDS)

    async def _host(self, folder: str, stop: threading.Event) -> None:
        app = self._new_app(folder)
        intake = _Intake(self._consume, self._leave)
        try:
            await app.start()
            self._app = app
            await app.add_runtime_dependency(intake)
            while not (stop.is_set() or app.should_stop or app.crashed):
                await asyncio.sleep(0.25)
            if app.crash_reason:
                raise app.crash_reason
        finally:
            await intake.stop()
            self._app = None
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), PATIENCE_SECONDS)

    async def _consume(self) -> None:
        # With a fixed name, a restarted worker need not wait for its own session to expire.
        options = {**self._options, "group_instance_id": self._options["client_id"] if self._alone else None}
        self._consumer = BatchConsumer(self.settings, options, self._writer, self._policy, self._publish)
        try:
            await self._consumer.run()
        except* KafkaError as errors:
            log.warning("consuming starts over from the last commit: %r", errors.exceptions[0])
            await asyncio.sleep(RETRY_SECONDS)

    def _leave(self) -> None:
        if self._consumer:
            self._consumer.leave()

    async def _publish(self, topic: str, values: Sequence[bytes], partition: int | None = None) -> None:
        if not self._app:
            raise KafkaError("not connected")
        send = self._app.producer.send
        await asyncio.gather(*[await send(topic, None, value, partition, None, None) for value in values])

    def _new_app(self, folder: str) -> faust.App:
        app = faust.App(
            f"{self.settings.group}-judge",
            broker=[f"kafka://{server}" for server in self._options["bootstrap_servers"]],
            broker_credentials=_credentials(self._options),
            broker_client_id="tygel",
            broker_session_timeout=SESSION_SECONDS,
            broker_rebalance_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=1,
            producer_request_timeout=2 * PATIENCE_SECONDS,
            producer_max_request_size=16 * 1024 * 1024,
            topic_allow_declare=False,
            datadir=folder,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        app.producer_only = self._alone
        return app


class _Intake(faust.Service):
    """Keeps a batch consumer running. When stopped, it first lets that commit what it has taken."""

    mundane_level = "debug"

    def __init__(self, consume: Callable[[], Any], leave: Callable[[], None]) -> None:
        super().__init__()
        self._consume, self._leave = consume, leave
        self._running: asyncio.Future[None] | None = None

    async def on_start(self) -> None:
        self._running = self.add_future(self._keep_consuming())

    async def on_stop(self) -> None:
        self._leave()
        if self._running:
            await asyncio.wait([self._running], timeout=PATIENCE_SECONDS)

    async def _keep_consuming(self) -> None:
        while not self.should_stop:
            await self._consume()


def _credentials(options: dict[str, Any]) -> CredentialsT | None:
    context = options.get("ssl_context")
    if "sasl_mechanism" in options:
        return faust.SASLCredentials(
            username=options["sasl_plain_username"],
            password=options["sasl_plain_password"],
            mechanism=options["sasl_mechanism"],
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
