"""What `tygel serve --demo` feeds itself: some hours of a simulated fleet's past, and then its present."""

import json
import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import replace

from tygel.clock import wall_clock
from tygel.events.validate import validate
from tygel.simulate.agent import life
from tygel.simulate.fleet import CODE, FLEET, INVOICES, MAIL, SUPPORT, granting, hijack, together, with_bad_prompt
from tygel.simulate.scenario import Stage, Timed, dated
from tygel.store.database import StoreError
from tygel.store.writer import SharedWriter, WriterFull

log = logging.getLogger(__name__)

MINUTE, HOUR = 60, 3600
HISTORY = 6 * HOUR
HIJACK_AFTER = 5
SEND_EVERY = 2
SEED = 1

NIGHTLY = replace(INVOICES, name="nightly-reconciler", runs_per_minute=0, instances=1)
PILOT = replace(CODE.released(agent_version="0.1.0", prompt_version="p-1"), name="contract-drafter", runs_per_minute=0)
POLICY = granting(FLEET)


def story(stage: Stage) -> Iterator[Timed]:
    """The turn is the moment at which the demo starts."""
    now = stage.turn
    return together(
        [
            life(SUPPORT, stage, (now - 50 * MINUTE, with_bad_prompt(SUPPORT))),
            life(INVOICES, stage, (now - 3 * HOUR, INVOICES.released(prompt_version="p-4"))),
            life(MAIL, stage),
            hijack(MAIL, now + HIJACK_AFTER),
            life(CODE, stage, (now - 90 * MINUTE, replace(CODE.released(tool_version="t-20"), slowness=2.2))),
            life(NIGHTLY, stage),
            life(PILOT, stage, (now - 20 * MINUTE, replace(PILOT, runs_per_minute=0.7))),
        ]
    )


def feed(writer: SharedWriter, stop: threading.Event) -> None:
    """Writes the past, then goes on in real time until `stop`."""
    sent_through = wall_clock().timestamp()
    due: list[bytes] = []
    for timed in story(Stage(sent_through - HISTORY, sent_through, math.inf, SEED)):
        while timed[0] > sent_through:
            try:
                writer.submit(validate(due).events).result()
                due = []
            except (StoreError, WriterFull) as error:
                log.warning("the demo's events must wait: %s", error)
            if stop.wait(SEND_EVERY):
                return
            sent_through = wall_clock().timestamp()
        due.append(json.dumps(dated(timed)).encode())
