"""`GET /metrics`."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest

from tygel import telemetry
from tygel.clock import wall_clock
from tygel.store.database import StoreError
from tygel.web import gauges
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor, Services

log = logging.getLogger(__name__)
router = APIRouter(tags=["metrics"])

# The store is read again after this many times the time that it took: sooner when a decision has been made since.
REST_FACTOR, REST_FACTOR_AFTER_NEWS = 60, 5
LONGEST_REST = 120.0
# A scrape waits this long for the store, and then gives the last reading, unless the store has hung.
PATIENCE, HUNG_AFTER = 2.0, 30.0


@router.get("/metrics", response_class=Response)
def metrics(
    request: Request, services: Monitor, caller: Annotated[Caller, needs("read", whole_fleet=True)]
) -> Response:
    """In Prometheus's text format. While ClickHouse is away, the series that come from it are left out."""
    state = request.app.state
    if not hasattr(state, "collector"):
        state.collector = Collector(services)
    return Response(generate_latest(state.collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Collector:
    """Reads the store only when scraped, and in one thread at a time however many scrape."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._stored: list[Metric] = []
        self._reader: threading.Thread | None = None
        self._starting = threading.Lock()
        self._began, self._took, self._sequence = -math.inf, 0.0, 0

    def collect(self) -> Iterator[Metric]:
        # Only the judge asks the store: the others would add to its load, and disagree for a while after each change.
        stored = self._latest_reading() if telemetry.WORKER.get_sample_value("tygel_judge") else []
        telemetry.STALLED.set(self._services.stalled())
        yield from telemetry.WORKER.collect()
        yield from gauges.of_ledger(self._services.ledger.book, wall_clock())
        yield from stored

    def _latest_reading(self) -> list[Metric]:
        with self._starting:
            sequence = self._services.ledger.book.sequence
            factor = REST_FACTOR if sequence == self._sequence else REST_FACTOR_AFTER_NEWS
            is_due = time.monotonic() - self._began >= min(LONGEST_REST, factor * self._took)
            if self._reader is None or (is_due and not self._reader.is_alive()):
                self._began, self._sequence = time.monotonic(), sequence
                self._reader = threading.Thread(target=self._read, name="metrics", daemon=True)
                self._reader.start()
            reader, began = self._reader, self._began
        reader.join(began + PATIENCE - time.monotonic())
        return [] if reader.is_alive() and time.monotonic() - began > HUNG_AFTER else self._stored

    def _read(self) -> None:
        services, stored, took = self._services, [], 0.0
        try:
            stored = list(gauges.of_store(services.database, services.ledger.book, services.policy, wall_clock()))
            took = time.monotonic() - self._began
        except StoreError as error:
            log.warning("the fleet's metrics are left out: %s", error)
        finally:
            self._stored, self._took = stored, took
