"""Finds changes in what share of an agent's runs each task or tenant has."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tygel.detect.baseline import MIN_BASELINE_RUNS
from tygel.detect.intervals import upper_bound
from tygel.detect.timeline import Flags, Floats

STEP_SECONDS = 1800
STEPS_PER_DAY = 86_400 // STEP_SECONDS
# In steps. The longer ones are for agents with little traffic.
SPANS = (1, 4, STEPS_PER_DAY)
# In standard errors.
ERRORS = 4


@dataclass(frozen=True)
class Shift:
    """In the `span` steps before `end`, `k` of `n` runs were of the kind in `column`; before that, `reference`."""

    end: int
    span: int
    column: int
    n: int
    k: int
    reference: float


def shifts_in(counts: Floats, first_end: int, least: float, risk: float) -> Iterator[Shift]:
    """`counts` has a row for each step and a column for each kind of work. Gives the largest shift at each end.

    A shift is a share shown to be more than `least` away from that of all earlier runs, and further than half of
    that from where it was about a day before, so that the nights of a known rhythm are no news.
    """
    through = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts, axis=0)])
    ends = np.arange(first_end, len(through))
    found: dict[int, Shift] = {}
    for span in reversed(SPANS):
        before = through[np.maximum(ends - span, 0)]
        now = through[ends] - before
        n, earlier = (part.sum(axis=1, keepdims=True) for part in (now, before))
        share, usual = now / np.maximum(n, 1), before / np.maximum(earlier, 1)
        # A whole day differs from a part of one.
        news = np.ones(now.shape, dtype=np.bool_) & ((span < STEPS_PER_DAY) | (ends >= 2 * span))[:, None]
        for then in (ends - STEPS_PER_DAY + jitter for jitter in (-1, 0, 1)):
            news &= _unlike(now, through[np.maximum(then, 0)] - through[np.maximum(then - span, 0)], least / 2)
        # The exact bounds are costly, and always lie further out than this.
        moved = np.abs(share - usual) > least + 1.5 * np.sqrt(share * (1 - share) / np.maximum(n, 1))
        row, column = np.nonzero(moved & news & (earlier >= MIN_BASELINE_RUNS) & (n > 0))
        if not len(row):
            continue
        each = risk / (4 * len(SPANS) * counts.shape[1])
        low, high = _bounds(now[row, column], n[row, 0], each)
        usual_low, usual_high = _bounds(before[row, column], earlier[row, 0], each)
        gap = np.maximum(low - usual_high, usual_low - high)
        for at in np.argsort(gap, kind="stable")[np.sort(gap) > least].tolist():
            place, end = (row[at], column[at]), int(ends[row[at]])
            found[end] = Shift(end, span, int(column[at]), int(n[row[at], 0]), int(now[place]), float(usual[place]))
    yield from (found[end] for end in sorted(found))


def _unlike(now: Floats, then: Floats, least: float) -> Flags:
    """By more than chance, since a night has few runs."""
    n, m = (np.maximum(part.sum(axis=1, keepdims=True), 1) for part in (now, then))
    both = (now + then) / (n + m)
    error = np.sqrt(both * (1 - both) * (1 / n + 1 / m))
    unlike: Flags = ~then.any(axis=1, keepdims=True) | (np.abs(now / n - then / m) > least + ERRORS * error)
    return unlike


def _bounds(k: Floats, n: Floats, risk: float) -> tuple[Floats, Floats]:
    return 1 - upper_bound(n - k, n, 1, risk), upper_bound(k, n, 1, risk)
