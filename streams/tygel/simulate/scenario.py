"""What a scenario is."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tygel.clock import from_seconds, rfc3339, wall_clock

Timed = tuple[float, dict[str, Any]]
"""Seconds since 1970, and an event without its `time`."""


@dataclass(frozen=True)
class Stage:
    """When a scenario is played, in seconds since 1970. Things go wrong at `turn`."""

    start: float
    turn: float
    end: float
    seed: int


@dataclass(frozen=True)
class Scenario:
    name: str
    about: str
    # Yields in the order of time. The same stage gives the same events.
    play: Callable[[Stage], Iterable[Timed]]
    policy: str = ""
    hours: float = 6
    # The share of the time that passes before the turn: enough for a baseline, with some left for the evidence.
    calm: float = 0.75

    def events(self, stage: Stage) -> Iterator[dict[str, Any]]:
        return map(dated, self.play(stage))


def in_real_time(timeline: Iterable[Timed], every: float, stop: threading.Event) -> Iterator[list[Timed]]:
    """All that is past at once, and then what has come due every so many seconds, until `stop`."""
    due: list[Timed] = []
    now = wall_clock().timestamp()
    for timed in timeline:
        while timed[0] > now:
            yield due
            if stop.wait(every):
                return
            due, now = [], wall_clock().timestamp()
        due.append(timed)
    yield due


def line_of(timed: Timed) -> bytes:
    return json.dumps(dated(timed), separators=(",", ":")).encode()


def dated(timed: Timed) -> dict[str, Any]:
    time, event = timed
    return {"type": event["type"], "time": stamp(time), **event}


def stamp(seconds: float) -> str:
    return rfc3339(from_seconds(round(seconds, 3)))
