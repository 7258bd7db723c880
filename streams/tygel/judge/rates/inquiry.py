"""Goes back to the runs behind an alarm, to say when the evidence was in hand and which runs it was."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tygel.detect import shiryaev_roberts as kernel
from tygel.detect.timeline import Flags, Floats, Ints
from tygel.judge.rates.cells import Cells
from tygel.judge.rates.reference import Recall, Rows, Trials
from tygel.judge.rates.runs import Question
from tygel.judge.rates.series import Grouping
from tygel.judge.rates.sheet import Sheet
from tygel.store.metrics import METRICS
from tygel.store.sql import any_of, within

# How far past an alarm its late labels are followed.
FOLLOW_SECONDS = 2 * 3600
TIME_STEP = 5


@dataclass(frozen=True)
class Alarm:
    """A series' wealth reached 1 in the bucket that starts at `bucket`, given every label known now."""

    series: int
    bucket: int
    # The series looked healthy until about `calm_until`, and nothing before `first_bucket` bears on the alarm.
    calm_until: int
    first_bucket: int
    # How the series weighed its runs at that bucket.
    recall: Recall
    clips: Callable[[Ints, Floats, float, float], Floats]
    odds: Floats
    likeliest: float
    stake: float
    dispersion: float
    runs_per_clip: float
    boosted_until: float
    scale: float
    wait: float = 0


@dataclass(frozen=True)
class Case:
    """The evidence as it was at `time`: some rows of `cells`, with how many runs each has and how many bad."""

    time: float
    since: int
    until: int
    # Among how many buckets the onset was chosen.
    onsets: int
    cells: Cells
    rows: Ints
    runs: Floats
    bad: Floats
    usual: Floats
    healthy: Floats
    control: dict[str, int] | None


def inquire(sheet: Sheet, grouping: Grouping, question: Question, alarms: Sequence[Alarm]) -> Iterator[Case]:
    reader, width = sheet.reader, sheet.width
    known = f"toFloat64(greatest(seen_at, ifNull({METRICS[question.metric].known_at}, seen_at)))"
    columns = f"""{question.bad} AS bad, if(bad, error_class, '') AS error,
        if(bad, ceil({known} / {TIME_STEP}) * {TIME_STEP}, 0) AS known,
        count() AS runs, sum(weight) AS weighed, min(run_id) AS sample"""
    owners = reader.grouping(("agent",) if "agent" in grouping.keys else ())
    scopes = [{key: grouping.scopes[alarm.series][key] for key in owners.keys} for alarm in alarms]
    spans = [(alarm.first_bucket, alarm.bucket + width + FOLLOW_SECONDS) for alarm in alarms]
    among = any_of(
        f"{within(scope)} AND minute >= {start - start % 60} AND minute < {end}"
        for scope, (start, end) in zip(scopes, spans, strict=True)
    )
    start, end = min(start for start, _ in spans), max(end for _, end in spans)
    cells = reader.query(
        reader.runs.select(columns, width, start, end, f"{question.counted} AND {among}") + " GROUP BY ALL"
    )
    series, free = grouping.series_of(cells.configuration, cells.stratum), sheet.free(cells, question)
    numbers = {name: cells.numbers(name) for name in ("bad", "known", "runs", "weighed")}
    for alarm, scope, (start, end) in zip(alarms, scopes, spans, strict=True):
        rows = cells.rows_of(reader.strata_within(scope))
        rows = rows[(cells.bucket[rows] >= start) & (cells.bucket[rows] < end) & free[rows]]
        own = series[rows] == alarm.series
        yield _Hearing(alarm, width, cells, rows, own, {name: v[rows] for name, v in numbers.items()}).case()


class _Hearing:
    """One series' runs and those beside them, which can be counted as they were known at any past moment."""

    def __init__(
        self, alarm: Alarm, width: int, cells: Cells, rows: Ints, own: Flags, columns: dict[str, Floats]
    ) -> None:
        self._alarm, self._width, self._cells, self._rows, self._own = alarm, width, cells, rows, own
        self._bad, self._known, self._runs = columns["bad"] > 0, columns["known"], columns["runs"]
        weighed = columns["weighed"]
        self._all = Rows(cells.bucket[rows], cells.configuration[rows], cells.stratum[rows], weighed, weighed)
        self._starts, self._point = np.unique(self._all.bucket[own], return_inverse=True)
        self._ready = self._starts + width + alarm.wait

    def case(self) -> Case:
        alarm = self._alarm
        ready = alarm.bucket + self._width + alarm.wait
        known = self._known[self._own]
        in_hand = max(ready, known[self._starts[self._point] <= alarm.bucket].max(initial=0))
        # Labels only add evidence, so the first moment at which they sufficed can be found by halving.
        moments = np.unique(np.concatenate([known, self._ready]))
        moments = moments[(moments >= ready) & (moments < in_hand)]
        first = bisect_left(moments, True, key=lambda moment: self._crossing(moment) is not None)
        time = float(moments[first]) if first < len(moments) else in_hand
        last = self._crossing(time) if time < in_hand else None
        return self._from_onset(time, alarm.bucket if last is None else int(self._starts[last]))

    def _tallies(self, moment: float) -> tuple[Trials, kernel.Tallies]:
        alarm, own = self._alarm, self._own
        trials = alarm.recall(replace(self._all, k=self._all.n * (self._bad & (self._known <= moment))))
        n, k, expected = (
            np.bincount(self._point, values[own], len(self._starts)).astype(np.float64)
            for values in (trials.n, trials.k, trials.n * trials.healthy * alarm.scale)
        )
        clips = alarm.clips(self._starts, n, alarm.runs_per_clip, alarm.boosted_until)
        return trials, kernel.Tallies(n, k, expected / np.maximum(n, 1e-12), np.full(len(n), alarm.dispersion), clips)

    def _crossing(self, moment: float) -> int | None:
        alarm, size = self._alarm, len(self._starts)
        unit = np.full(size, alarm.stake)
        growth = kernel.growth_of(self._tallies(moment)[1], unit, alarm.odds)
        gaps = np.diff(self._starts, prepend=self._starts[0] - self._width).astype(np.float64)
        stake = kernel.stake_after(unit, gaps, self._width)
        wealth = kernel.wealth_after(growth, stake, np.arange(size) == 0, np.zeros((1, len(alarm.odds))))
        crossed = np.flatnonzero((kernel.mean_of(wealth, alarm.odds) >= 1) & (self._ready <= moment))
        return int(crossed[0]) if len(crossed) else None

    def _from_onset(self, moment: float, through: int) -> Case:
        """The most likely onset is the bucket from which the runs are least like healthy ones."""
        trials, tallies = self._tallies(moment)
        so_far, since = int(np.searchsorted(self._starts, through, side="right")), through
        if so_far:
            ratios = kernel.log_likelihood_ratios(tallies.n, tallies.k, tallies.healthy, self._alarm.odds)[:so_far]
            since = int(self._starts[so_far - 1 - np.cumsum(ratios[::-1], axis=0).max(axis=1).argmax()])
        inside = self._own & trials.judged & (self._all.bucket >= since) & (self._all.bucket <= through)
        runs, bad = self._runs[inside], (self._runs * (self._bad & (self._known <= moment)))[inside]
        healthy = trials.healthy[inside] * self._alarm.scale
        until, rows = through + self._width, self._rows[inside]
        control = None
        if trials.control:
            control = {"n": round(trials.control[0][inside].sum()), "k": round(trials.control[1][inside].sum())}
        usual, onsets = trials.usual[inside], max(so_far, 1)
        return Case(moment, since, until, onsets, self._cells, rows, runs, bad, usual, healthy, control)
