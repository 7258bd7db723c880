"""Goes back to the runs behind an alarm, to say when the evidence was in hand and what it was."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tygel.clock import from_seconds
from tygel.detect import shiryaev_roberts as kernel
from tygel.detect.timeline import Floats, Ints
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.rates.runs import Question
from tygel.judge.rates.series import Grouping
from tygel.store.metrics import Metric
from tygel.store.sql import any_of, within

# How far past an alarm its late labels are followed.
FOLLOW_SECONDS = 2 * 3600
TIME_STEP = 5
SAMPLES = 5


@dataclass(frozen=True)
class Alarm:
    """A series' wealth reached 1 in the bucket that starts at `bucket`, given every label known now."""

    series: int
    bucket: int
    # The series looked healthy until about then.
    calm_until: int
    # For each stratum, its highest healthy rate and its usual one.
    rates: dict[int, tuple[float, float]]
    stake: float
    dispersion: float
    # The clip of each bucket that is known, and that of the others.
    clips: dict[int, float]
    clip: float
    wait: float = 0

    def first_bucket(self, width: int) -> int:
        return max(0, self.calm_until - (self.bucket - self.calm_until) - 10 * width)


@dataclass(frozen=True)
class Case:
    time: float
    evidence: dict[str, Any]


def inquire(
    reader: CellReader,
    grouping: Grouping,
    metric: Metric,
    question: Question,
    width: int,
    alarms: Sequence[Alarm],
    floors: Floats,
    now: float,
) -> Iterator[Case]:
    start = min(alarm.first_bucket(width) for alarm in alarms)
    end = max(alarm.bucket for alarm in alarms) + width + FOLLOW_SECONDS
    known = f"toFloat64(greatest(seen_at, ifNull({metric.known_at}, seen_at)))"
    columns = f"""{question.bad} AS bad, if(bad, error_class, '') AS error,
        if(bad, ceil({known} / {TIME_STEP}) * {TIME_STEP}, 0) AS known,
        count() AS runs, sum(weight) AS weighed, min(run_id) AS sample"""
    agents = {grouping.scopes[alarm.series].get("agent") for alarm in alarms}
    among = any_of(within({"agent": agent} if agent else {}) for agent in agents)
    cells = reader.query(
        reader.runs.select(columns, width, start, end, f"{question.counted} AND {among}") + " GROUP BY ALL"
    )
    series = grouping.series_of(cells.configuration, cells.stratum)
    order = np.argsort(series, kind="stable")
    columns_read = {name: cells.numbers(name) for name in ("bad", "known", "runs", "weighed")}
    for alarm in alarms:
        rows = order[slice(*np.searchsorted(series, (alarm.series, alarm.series + 1), sorter=order))]
        bucket = cells.bucket[rows]
        in_reach = (bucket >= max(alarm.first_bucket(width), floors[alarm.series])) & (
            bucket <= alarm.bucket + FOLLOW_SECONDS
        )
        rows = rows[in_reach & np.isin(cells.stratum[rows], list(alarm.rates))]
        yield _Hearing(alarm, width, cells, rows, {name: values[rows] for name, values in columns_read.items()}).case(
            reader, now
        )


class _Hearing:
    """One series' runs, which can be counted as they were known at any past moment."""

    def __init__(self, alarm: Alarm, width: int, cells: Cells, rows: Ints, columns: dict[str, Floats]) -> None:
        self._alarm, self._width, self._cells, self._rows = alarm, width, cells, rows
        self._bad, self._known = columns["bad"] > 0, columns["known"]
        self._runs, self._weighed = columns["runs"], columns["weighed"]
        self._starts, self._point = np.unique(cells.bucket[rows], return_inverse=True)
        rates = np.array([alarm.rates[stratum] for stratum in cells.stratum[rows].tolist()]).reshape(-1, 2)
        self._usual = rates[:, 1]
        self._n = self._by_bucket(self._weighed)
        self._healthy = self._by_bucket(self._weighed * rates[:, 0]) / self._n
        self._ready = self._starts + width + alarm.wait

    def case(self, reader: CellReader, now: float) -> Case:
        alarm = self._alarm
        ready = alarm.bucket + self._width + alarm.wait
        in_hand = max(ready, self._known[self._starts[self._point] <= alarm.bucket].max(initial=0))
        # Labels only add evidence, so the first moment at which they sufficed can be found by halving.
        moments = np.unique(np.concatenate([self._known, self._ready]))
        moments = moments[(moments >= ready) & (moments < in_hand)]
        first = bisect_left(moments, True, key=lambda moment: self._crossing(moment) is not None)
        time = float(moments[first]) if first < len(moments) else in_hand
        last = self._crossing(time) if time < in_hand else None
        through = alarm.bucket if last is None else int(self._starts[last])
        return Case(min(time, now), self._evidence(reader, time, through))

    def _by_bucket(self, values: Floats) -> Floats:
        return np.bincount(self._point, values, len(self._starts)).astype(np.float64)

    def _ratios(self, moment: float) -> Floats:
        k = self._by_bucket(self._weighed * (self._bad & (self._known <= moment)))
        return kernel.log_likelihood_ratios(self._n, k, self._healthy)

    def _crossing(self, moment: float) -> int | None:
        alarm, size = self._alarm, len(self._starts)
        clip = np.array([alarm.clips.get(start, alarm.clip) for start in self._starts.tolist()])
        growth = kernel.growth_of(self._ratios(moment), np.full(size, alarm.dispersion), clip)
        stake = (
            alarm.stake * np.minimum(np.diff(self._starts, prepend=self._starts[0] - self._width), 3600) / self._width
        )
        wealth = kernel.wealth_after(growth, stake, np.arange(size) == 0, np.zeros((1, growth.shape[1])))
        crossed = np.flatnonzero(kernel.alarming(wealth) & (self._ready <= moment))
        return int(crossed[0]) if len(crossed) else None

    def _evidence(self, reader: CellReader, moment: float, through: int) -> dict[str, Any]:
        """From the most likely onset: the bucket from which the runs are least like healthy ones."""
        so_far = int(np.searchsorted(self._starts, through, side="right"))
        if not so_far:
            return {"n": 0, "k": 0, "reference": 0.0, "since": from_seconds(through), "run_ids": []}
        onset = so_far - 1 - int(np.cumsum(self._ratios(moment)[:so_far][::-1], axis=0).max(axis=1).argmax())
        inside = (self._point >= onset) & (self._point < so_far)
        bad = inside & self._bad & (self._known <= moment)
        bad_rows = self._cells.table.take(self._rows[bad]).select(["bucket", "sample", "error", "runs"]).to_pylist()
        errors: Counter[str] = Counter()
        for row in bad_rows:
            errors[row["error"]] += row["runs"]
        del errors[""]
        n = self._runs[inside].sum()
        return {
            "n": int(n),
            "k": int(self._runs[bad].sum()),
            "reference": round(float((self._usual * self._runs)[inside].sum() / n), 6),
            "since": from_seconds(int(self._starts[onset])),
            "until": from_seconds(through + self._width),
            "run_ids": [sample for _, sample in sorted((row["bucket"], row["sample"]) for row in bad_rows)[-SAMPLES:]],
            "error_classes": dict(sorted(errors.items(), key=lambda item: (-item[1], item[0]))[:SAMPLES]),
        }
