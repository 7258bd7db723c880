"""Lays out charts of rates over time. The macros in `charts.html` draw them.

Places are percentages of the plot, so a chart fits any width while its text keeps its size.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median
from typing import ClassVar

from tygel.clock import EPOCH
from tygel.console.words import number
from tygel.figures import percent
from tygel.reports.period import Period
from tygel.store.database import Row

MOST_TICKS = 5
# The plot is at least this many of a usual step's runs high, so that one run more or less never looks like a jump.
LEAST_RUNS_HIGH = 12
_TICK_MINUTES = (1, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 5760, 10080, 20160, 43200, 129600, 525600)
_CEILINGS = (0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Point:
    """`k` of `n` in the step that starts at `time`."""

    time: datetime
    k: float
    n: float


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[Point]
    # A colour of the stylesheet: `bad`, `warn`, `quiet`, or `c0` to `c5`.
    tone: str = "c0"


def line_of(label: str, steps: Sequence[Row], metric: str, tone: str = "c0") -> Line:
    """From the steps that `reports.period.rates_over` gives. Those of the same time are added up."""
    ks, ns = Counter[datetime](), Counter[datetime]()
    for step in steps:
        ks[step["time"]] += step[f"k_{metric}"]
        ns[step["time"]] += step[f"n_{metric}"]
    return Line(label, [Point(time, ks[time], ns[time]) for time in sorted(ns)], tone)


@dataclass(frozen=True)
class Mark:
    time: datetime
    label: str
    tone: str = "quiet"


@dataclass(frozen=True)
class Reference:
    rate: float
    label: str


@dataclass(frozen=True)
class Chart:
    """A step without runs is a hatched gap, never a zero."""

    title: str
    start: datetime
    end: datetime
    step: timedelta
    lines: Sequence[Line]
    marks: Sequence[Mark] = ()
    references: Sequence[Reference] = ()
    bars: ClassVar[bool] = False

    @cached_property
    def ceiling(self) -> float:
        points = [point for line in self.lines for point in line.points if point.n]
        rates = [*(point.k / point.n for point in points), *(reference.rate for reference in self.references)]
        least = LEAST_RUNS_HIGH / median(point.n for point in points) if points else 0
        return next((top for top in _CEILINGS if top >= max(least, 1.05 * max(rates, default=0))), 1.0)

    @property
    def empty(self) -> bool:
        return not any(point.n for line in self.lines for point in line.points)

    @property
    def description(self) -> str:
        """What a screen reader says in place of the picture."""
        said = [
            f"{line.label}: {percent(sum(p.k for p in line.points) / n)} of {n:,.0f}"
            for line in self.lines
            if (n := sum(p.n for p in line.points))
        ]
        return f"{self.title}. {'; '.join(said) or 'No data'}."

    def axis_label(self, value: float) -> str:
        return percent(value)

    def reading(self, point: Point) -> str:
        return f"{number(point.k)} of {number(point.n)} ({percent(point.k / point.n)})"

    def x(self, time: datetime) -> float:
        return round(100 * min(1, max(0, (time - self.start) / (self.end - self.start))), 2)

    def y(self, value: float) -> float:
        return round(100 * (1 - min(1, value / self.ceiling)), 2)

    def path(self, line: Line) -> str:
        """A lone point is a line of no length, which round caps turn into a dot."""
        moves, previous = [], None
        for point in (point for point in line.points if point.n):
            place = f"{self.x(point.time + self.step / 2)},{self.y(point.k / point.n)}"
            moves.append(f"L{place}" if previous and point.time - previous <= self.step else f"M{place}h0")
            previous = point.time
        return "".join(moves)

    def steps(self) -> Iterator[tuple[float, float, datetime, list[tuple[str, Point]]]]:
        """Each step that has runs: its left edge, width and start, and every line's point in it."""
        found: dict[datetime, list[tuple[str, Point]]] = {}
        for line in self.lines:
            for point in (point for point in line.points if point.n):
                found.setdefault(point.time, []).append((line.label, point))
        for time in sorted(found):
            yield self.x(time), round(self.x(time + self.step) - self.x(time), 2), time, found[time]

    def gaps(self) -> Iterator[tuple[float, float]]:
        """The left edge and width of each stretch without runs."""
        edge = 0.0
        for left, width in [*(step[:2] for step in self.steps()), (100.0, 0.0)]:
            if left - edge > 0.05:
                yield edge, round(left - edge, 2)
            edge = left + width

    def ticks(self) -> Iterator[tuple[float, str]]:
        least = (self.end - self.start) / timedelta(minutes=1) / MOST_TICKS
        every = timedelta(minutes=next((minutes for minutes in _TICK_MINUTES if minutes >= least), least))
        for index in range(math.ceil((self.start - EPOCH) / every), math.floor((self.end - EPOCH) / every) + 1):
            time = EPOCH + index * every
            if 4 <= self.x(time) <= 96:
                yield self.x(time), f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"


class Volume(Chart):
    """How many runs there were, as bars of each point's `n`. Its lines are drawn over each other, not stacked."""

    bars = True

    @cached_property
    def ceiling(self) -> float:
        most = max((point.n for line in self.lines for point in line.points), default=0)
        unit = 2 * 10 ** max(0, len(f"{most:.0f}") - 2)
        return float(unit * (most // unit + 1))

    @property
    def description(self) -> str:
        said = (f"{line.label}: {number(sum(point.n for point in line.points))}" for line in self.lines)
        return f"{self.title}. {'; '.join(said)}."

    def path(self, line: Line) -> str:
        return "".join(
            f"M{self.x(point.time + 0.1 * self.step)},100V{self.y(point.n)}H{self.x(point.time + 0.9 * self.step)}V100Z"
            for point in line.points
        )

    def axis_label(self, value: float) -> str:
        return number(value)

    def reading(self, point: Point) -> str:
        return number(point.n)


def chart_over(period: Period, title: str, lines: Sequence[Line], marks: Sequence[Mark] = ()) -> Chart:
    return Chart(title, period.start, period.end, period.step, lines, marks)
