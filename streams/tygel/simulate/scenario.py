"""What a scenario is."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tygel.clock import from_seconds, rfc3339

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

    def events(self, stage: Stage) -> Iterator[dict[str, Any]]:
        return map(dated, self.play(stage))


def dated(timed: Timed) -> dict[str, Any]:
    time, event = timed
    return {"type": event["type"], "time": stamp(time), **event}


def stamp(seconds: float) -> str:
    return rfc3339(from_seconds(round(seconds, 3)))
