"""What `tygel serve --demo` feeds itself: some hours of a simulated fleet's past, and then its present."""

import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import replace

from tygel.clock import wall_clock
from tygel.events.validate import validate
from tygel.simulate import nordic
from tygel.simulate.agent import life
from tygel.simulate.fleet import CODE, FLEET, INVOICES, MAIL, SUPPORT, granting, hijack, together, with_bad_prompt
from tygel.simulate.scenario import Scenario, Stage, Timed, in_real_time, line_of
from tygel.store.database import Database, StoreError
from tygel.store.writer import SharedWriter, WriterFull

log = logging.getLogger(__name__)

MINUTE, HOUR = 60, 3600
HISTORY = 6 * HOUR
HIJACK_AFTER = 5
SEND_EVERY = 2
SEED = 1

NIGHTLY = replace(INVOICES, name="nightly-reconciler", runs_per_minute=0, instances=1)
PILOT = replace(CODE.released(agent_version="0.1.0", prompt_version="p-1"), name="contract-drafter", runs_per_minute=0)
POLICY = granting(FLEET) + nordic.DECLARED


def story(stage: Stage) -> Iterator[Timed]:
    """The turn is the moment at which the demo starts."""
    now = stage.turn
    lives = together(
        [
            life(SUPPORT, stage, (now - 50 * MINUTE, with_bad_prompt(SUPPORT))),
            life(INVOICES, stage, (now - 3 * HOUR, INVOICES.released(prompt_version="p-4"))),
            life(MAIL, stage),
            hijack(MAIL, now + HIJACK_AFTER),
            life(CODE, stage, (now - 90 * MINUTE, replace(CODE.released(tool_version="t-20"), slowness=2.2))),
            life(NIGHTLY, stage),
            nordic.demo(stage),
            life(PILOT, stage, (now - 20 * MINUTE, replace(PILOT, runs_per_minute=0.7))),
        ]
    )
    return (timed for timed in lives if timed[0] >= stage.start)


DEMO = Scenario(
    "demo", "What `serve --demo` shows: a bad release, a hijack and a slow tool.", story, POLICY, calm=0.995
)


def feed(writer: SharedWriter, stop: threading.Event, database: Database | None = None) -> None:
    """Writes the past, unless an earlier demo has, and then goes on in real time until `stop`."""
    now = wall_clock().timestamp()
    resumed = database and database.value("SELECT count() FROM events")
    stage = Stage(now, now - HISTORY, math.inf, SEED) if resumed else Stage(now - HISTORY, now, math.inf, SEED)
    unsent: list[bytes] = []
    for due in in_real_time(story(stage), SEND_EVERY, stop):
        unsent += map(line_of, due)
        try:
            writer.submit(validate(unsent).events).result()
            unsent = []
        except (StoreError, WriterFull) as error:
            log.warning("the demo's events must wait: %s", error)
