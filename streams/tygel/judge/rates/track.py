"""Runs one rule's detectors over a stretch of cells: all series at once, then one by one for those that alarm."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tygel.autonomy.book import Book
from tygel.clock import from_seconds
from tygel.detect import shiryaev_roberts as kernel
from tygel.detect.timeline import Floats, Memory, Timeline
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.rates.floors import Floors
from tygel.judge.rates.inquiry import Alarm, inquire
from tygel.judge.rates.reference import Expected, reference_of
from tygel.judge.rates.runs import Question
from tygel.judge.rates.waiting import waits_for
from tygel.judge.suspects import suspects_of
from tygel.judge.watch import Breach, Finding, Moment, Passed
from tygel.policy.rates import RateRule
from tygel.store.metrics import METRICS
from tygel.store.registry import configurations_of

WIDTH = len(kernel.ODDS_RATIOS)
# An idle series saves up its stakes for at most this long.
LONGEST_GAP = 3600
# A series is calm while its wealth is within this many stakes.
CALM = 100
# An alert has passed when the runs since favour "healthy" over "three times the odds" by this much.
RECOVERY_EVIDENCE, RECOVERY_CLIP, RECOVERY_COLUMN = 6, 2, 3
# People take their time, so a recent lack of these labels is no sign of recovery.
LABEL_WAIT = {"override": 3600, "decision_time": 3600}
RETIRED_AFTER = 3600


@dataclass(frozen=True)
class Raised:
    wait: float
    last_bucket: int
    # The series counts as retired after a silence this long, if its agent goes on without it.
    patience: float
    recovery: float = 0


@dataclass
class TrackState:
    """Everything that one rule has learnt from the cells before some time."""

    memory: Memory = field(default_factory=Memory)
    raised: dict[int, Raised] = field(default_factory=dict)
    series_seen: int = 0


@dataclass(frozen=True)
class Pending:
    """A finding in the bucket at `bucket` that has to wait until `wake_at`."""

    bucket: int
    wake_at: float


@dataclass(frozen=True)
class _Stretch:
    """Cells added up into each series' buckets."""

    cells: Cells
    expected: Expected
    series: Timeline
    n: Floats
    ratios: Floats
    growth: Floats
    unit_stake: Floats
    stake: Floats
    clip: Floats
    dispersion: Floats
    rates_before: Floats


class Track:
    def __init__(self, rule: RateRule, question: Question, reader: CellReader, alarms_per_year: float) -> None:
        self.rule = rule
        self.question = question
        self.reference = reference_of(rule, reader)
        self.state = TrackState()
        self.pending: dict[int, Pending] = {}
        self._reader = reader
        self._alarms_per_year = alarms_per_year
        self._width = self.reference.bucket_seconds
        self._grouping = reader.grouping(rule.keys)
        self._owners = reader.grouping(tuple(key for key in rule.keys if key in ("agent", "environment")))
        self._floors = Floors(rule, self._grouping)

    def advance(self, cells: Cells, book: Book, moment: Moment) -> list[Finding]:
        """The cells must come after all that `state` has seen."""
        stretch = self._add_up(cells, book)
        series, size = stretch.series, len(self._grouping.scopes)
        carried = self._array("wealth", width=WIDTH)
        before, calm_before = carried.copy(), self._array("calm").copy()
        wealth = kernel.wealth_after(stretch.growth, stretch.stake, series.first, carried[series.present])
        carried[series.present] = wealth[series.ends]
        calm = np.where(wealth.sum(axis=1) <= CALM * WIDTH * stretch.stake, series.time, 0)
        self._array("calm")[series.present] = np.maximum(
            calm_before[series.present], np.maximum.reduceat(calm, series.starts)
        )

        alarmed = set(np.unique(series.series[kernel.alarming(wealth)]).tolist())
        # Each value is the series' next point to look at.
        open_cases = {
            s: series.points_of(s).start for s in (alarmed | self.state.raised.keys()) - self.pending.keys() if s < size
        }
        findings: list[Finding] = []
        while open_cases:
            alarms = []
            for number, point in open_cases.items():
                if number in self.state.raised:
                    findings += self._recover(stretch, number, point, moment)
                    before[number] = 0
                if number not in self.state.raised and number not in self.pending:
                    alarms += self._first_alarm(stretch, number, before[number], calm_before[number])
            ready = self._ready(alarms, moment)
            findings += self._breaches(ready, book, moment)
            open_cases = {alarm.series: self._raise(stretch, alarm) for alarm in ready}
        return findings + list(self._retire(cells, moment))

    def unfounded(self, book: Book, moment: Moment) -> Iterator[Passed]:
        """Alerts on the ledger that the runs no longer bear out."""
        for trigger in list(book.standing.values()):
            if trigger.rule == self.rule.name and trigger.response == "alert":
                series = self._grouping.find(trigger.scope)
                if series not in self.state.raised and series not in self.pending:
                    yield Passed(self.rule, trigger.scope, moment.heard_through)

    def _array(self, name: str, fill: float = 0, width: int | None = None) -> Floats:
        return self.state.memory.array(name, len(self._grouping.scopes), fill, width)

    def _add_up(self, cells: Cells, book: Book) -> _Stretch:
        memory, series = self.state.memory, cells.timeline(self._grouping)
        n, k = cells.counts(self.question)
        expected = self.reference.expected(cells, n, k, memory)
        rates = memory.array("rates", len(self._reader.strata.ids), 1, width=2)
        rates_before = rates.copy()
        latest = np.argsort(cells.bucket, kind="stable")
        rates[cells.stratum[latest]] = np.column_stack((expected.healthy, expected.usual))[latest]

        judged = expected.healthy < 1
        n, k = n * judged, k * judged
        runs = series.sum_rows(n)
        divisor = np.maximum(runs, 1e-12)
        dispersion = np.maximum(1, series.sum_rows(n * expected.dispersion) / divisor)
        ratios = kernel.log_likelihood_ratios(runs, series.sum_rows(k), series.sum_rows(n * expected.healthy) / divisor)

        last_bucket = series.previous(series.time.astype(np.float64), memory, "last bucket", fill=np.nan)
        births = np.sort(series.time[np.isnan(last_bucket)])
        rivals = self.state.series_seen + np.searchsorted(births, series.time, side="right")
        self.state.series_seen += len(births)
        unit_stake = kernel.stake_for(self._alarms_per_year, np.full(len(runs), self._width), rivals.astype(np.float64))
        gap = np.minimum(np.nan_to_num(series.time - last_bucket, nan=self._width), max(LONGEST_GAP, self._width))
        clip = kernel.clip_for(unit_stake) * self.reference.clips(series, runs, memory)
        growth = kernel.growth_of(ratios, dispersion, clip)
        growth[series.time < self._apply_floors(book)[series.series]] = 0
        stake = unit_stake * gap / self._width
        return _Stretch(
            cells, expected, series, runs, ratios, growth, unit_stake, stake, clip, dispersion, rates_before
        )

    def _apply_floors(self, book: Book) -> Floats:
        floors, applied = self._floors.of(book), self._array("floor")
        for series in np.flatnonzero(floors > applied + 1e-3).tolist():
            self._start_over(series, floors[series])
        return applied

    def _start_over(self, series: int, time: float) -> None:
        self._array("floor")[series] = time
        self._array("wealth", width=WIDTH)[series] = 0
        self.state.raised.pop(series, None)

    def _first_alarm(self, stretch: _Stretch, series: int, carried: Floats, calm_until: float) -> list[Alarm]:
        """Counts the series again from its floor, which may have moved since the pass over all series."""
        own, floor = stretch.series.points_of(series), self._array("floor")[series]
        points = slice(own.start + int(np.searchsorted(stretch.series.time[own], floor)), own.stop)
        times, stake = stretch.series.time[points], stretch.stake[points]
        if not len(times):
            return []
        wealth = kernel.wealth_after(stretch.growth[points], stake, np.arange(len(times)) == 0, carried[None])
        self._array("wealth", width=WIDTH)[series] = wealth[-1]
        crossed = np.flatnonzero(kernel.alarming(wealth))
        stop = int(crossed[0]) + 1 if len(crossed) else len(times)
        calm = times[:stop][wealth[:stop].sum(axis=1) <= CALM * WIDTH * stake[:stop]]
        calm_until = max(calm.max(initial=0), calm_until, floor) or times[0] - self._width
        self._array("calm")[series] = calm_until
        if not len(crossed):
            return []
        point, bucket = points.start + stop - 1, int(times[stop - 1])
        return [
            Alarm(
                series=series,
                bucket=bucket,
                calm_until=min(int(calm_until), bucket),
                rates=self._rates_at(stretch, series, bucket),
                stake=float(stretch.unit_stake[point]),
                dispersion=float(stretch.dispersion[point]),
                clips=dict(zip(times.tolist(), stretch.clip[points].tolist(), strict=True)),
                clip=float(kernel.clip_for(stretch.unit_stake[point : point + 1])[0]),
            )
        ]

    def _rates_at(self, stretch: _Stretch, series: int, bucket: int) -> dict[int, tuple[float, float]]:
        """The healthy and the usual rate of each stratum that could be judged by then."""
        cells, scope = stretch.cells, self._grouping.scopes[series]
        strata = self._reader.strata_within(scope)
        rates = dict(zip(strata.tolist(), map(tuple, stretch.rates_before[strata].tolist()), strict=True))
        rows = cells.rows_of(strata)
        rows = rows[cells.bucket[rows] <= bucket]
        rows = rows[np.argsort(cells.bucket[rows], kind="stable")]
        pairs = zip(stretch.expected.healthy[rows].tolist(), stretch.expected.usual[rows].tolist(), strict=True)
        rates.update(zip(cells.stratum[rows].tolist(), pairs, strict=True))
        return {stratum: pair for stratum, pair in rates.items() if pair[0] < 1}

    def _ready(self, alarms: list[Alarm], moment: Moment) -> list[Alarm]:
        if not alarms:
            return []
        asked = [(alarm.series, alarm.bucket + self._width, set(alarm.rates)) for alarm in alarms]
        waits = waits_for(self._reader, METRICS[self.rule.metric], self._grouping, asked, moment)
        ready = []
        for alarm, (wait, present) in zip(alarms, waits, strict=True):
            if self._is_due(alarm.series, alarm.bucket, wait, present, moment):
                ready.append(replace(alarm, wait=wait))
        return ready

    def _is_due(self, series: int, bucket: int, wait: float, present: float, moment: Moment) -> bool:
        missing = bucket + self._width + wait - present
        if missing > 0:
            self.pending[series] = Pending(bucket, moment.heard_through.timestamp() + missing)
        return missing <= 0

    def _breaches(self, alarms: list[Alarm], book: Book, moment: Moment) -> Iterator[Breach]:
        scopes, metric = self._grouping.scopes, METRICS[self.rule.metric]
        alarms = [a for a in alarms if not (t := book.latest(self.rule.name, scopes[a.series])) or t.closed_at]
        if not alarms:
            return
        known = configurations_of(self._reader.database, {scopes[a.series].get("agent", "") for a in alarms})
        now, floors = moment.heard_through.timestamp(), self._array("floor")
        cases = inquire(self._reader, self._grouping, metric, self.question, self._width, alarms, floors, now)
        for alarm, case in zip(alarms, cases, strict=True):
            scope, evidence = scopes[alarm.series], case.evidence
            summary = (
                f"{evidence['k']:,} of {evidence['n']:,} runs {metric.phrase} since {evidence['since']:%H:%M} UTC; "
                f"{self.reference.compare(evidence['reference'])}"
            )
            suspects, rollback_to = suspects_of(scope, evidence["since"], known[scope.get("agent", "")], book)
            yield Breach(self.rule, scope, from_seconds(case.time), summary, evidence, suspects, rollback_to)

    def _raise(self, stretch: _Stretch, alarm: Alarm) -> int:
        """Returns the point after the alarm's."""
        wait = max(alarm.wait, LABEL_WAIT.get(self.rule.metric, 0))
        patience = max(RETIRED_AFTER, alarm.bucket - alarm.calm_until)
        self.state.raised[alarm.series] = Raised(wait, alarm.bucket, patience)
        own = stretch.series.points_of(alarm.series)
        return int(own.start + np.searchsorted(stretch.series.time[own], alarm.bucket, side="right"))

    def _recover(self, stretch: _Stretch, series: int, point: int, moment: Moment) -> Iterator[Passed]:
        """A CUSUM the other way. Only a person ends a revocation."""
        raised, points = self.state.raised[series], slice(point, stretch.series.points_of(series).stop)
        times = stretch.series.time[points]
        if self.rule.revoke_to or not len(times):
            return
        total = raised.recovery + np.cumsum(np.minimum(-stretch.ratios[points, RECOVERY_COLUMN], RECOVERY_CLIP))
        recovery = total - np.minimum(0, np.minimum.accumulate(total))
        earlier = np.append(raised.last_bucket, times[:-1])
        ends = np.flatnonzero((recovery >= RECOVERY_EVIDENCE) | (times - earlier > raised.patience))
        if not len(ends):
            self.state.raised[series] = replace(raised, last_bucket=int(times[-1]), recovery=float(recovery[-1]))
        elif times[ends[0]] - earlier[ends[0]] > raised.patience:
            yield self._pass(series, earlier[ends[0]] + raised.patience)
        elif self._is_due(series, int(times[ends[0]]), raised.wait, moment.heard_through.timestamp(), moment):
            yield self._pass(series, times[ends[0]] + self._width + raised.wait)

    def _retire(self, cells: Cells, moment: Moment) -> Iterator[Passed]:
        """Silence alone is no good news, but an alert on a version that has been replaced is over."""
        if self.rule.revoke_to or not self.state.raised:
            return
        owners, now = cells.timeline(self._owners), moment.heard_through.timestamp()
        for series, raised in list(self.state.raised.items()):
            owner = self._owners.find({key: self._grouping.scopes[series][key] for key in self._owners.keys})
            times = owners.time[owners.points_of(owner)] if owner is not None else np.empty(0)
            if series not in self.pending and (times[times <= now] > raised.last_bucket + raised.patience).any():
                yield self._pass(series, raised.last_bucket + raised.patience)

    def _pass(self, series: int, time: float) -> Passed:
        self._start_over(series, time)
        return Passed(self.rule, self._grouping.scopes[series], from_seconds(time))
