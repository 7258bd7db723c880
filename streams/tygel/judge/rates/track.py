"""Runs one rule's detectors over a sheet: all series at once, then one by one for those that alarm."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tygel.autonomy.book import Book
from tygel.clock import from_seconds
from tygel.detect import shiryaev_roberts as kernel
from tygel.detect.timeline import Floats, Memory, Timeline
from tygel.judge.rates.budget import budget_of
from tygel.judge.rates.caps import overtaken_at
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.floors import Floors
from tygel.judge.rates.inquiry import Alarm
from tygel.judge.rates.recovery import LABEL_WAIT, RETIRED_AFTER, Raised
from tygel.judge.rates.reference import Reference, Weighed
from tygel.judge.rates.runs import Question
from tygel.judge.rates.sheet import Sheet
from tygel.judge.rates.verdicts import breaches_of
from tygel.judge.rates.waiting import waits_for
from tygel.judge.watch import Finding, Moment, Passed
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.policy.rule import BY_AGENT
from tygel.store.metrics import METRICS

# A series is calm while its wealth is within this many stakes.
CALM = 100
# A series whose alarm was explained away rests, twice as long each time, between these many seconds.
RESTS = (3600, 86_400)
# In a trigger's evidence: it rests on a release's first minutes, which the usual buckets may not show yet.
EARLY = "early"


@dataclass
class TrackState:
    """Everything that one rule has learnt from the cells before some time."""

    memory: Memory = field(default_factory=Memory)
    raised: dict[int, Raised] = field(default_factory=dict)


@dataclass(frozen=True)
class Pending:
    """A finding in the bucket at `bucket` that has to wait until `wake_at`."""

    bucket: int
    wake_at: float


@dataclass(frozen=True)
class _Stretch:
    """A sheet added up into each series' buckets."""

    sheet: Sheet
    series: Timeline
    weighed: Weighed
    growth: Floats
    unit_stake: Floats
    stake: Floats


class Track:
    def __init__(
        self, rule: RateRule, question: Question, reference: Reference, reader: CellReader, policy: Policy
    ) -> None:
        self.rule = rule
        self.question = question
        self.reference = reference
        self.state = TrackState()
        self.pending: dict[int, Pending] = {}
        self._reader, self._policy, self._budget = reader, policy, budget_of(rule, policy)
        self._width, self._odds = self.reference.bucket_seconds, self.reference.odds
        self._grouping = reader.grouping(rule.keys)
        self._owners = reader.grouping(tuple(key for key in BY_AGENT if key in rule.keys))
        self._floors = Floors(rule, reader, self._width)

    def advance(self, sheet: Sheet, book: Book, moment: Moment) -> list[Finding]:
        """The sheet must come after all that `state` has seen."""
        stretch = self._add_up(sheet, book)
        series, carried, calm = stretch.series, self._wealth, self._array("calm")
        before, calm_before = carried.copy(), calm.copy()
        wealth = kernel.wealth_after(stretch.growth, stretch.stake, series.first, carried[series.present])
        carried[series.present], mean = wealth[series.ends], kernel.mean_of(wealth, self._odds)
        last_calm = np.maximum.reduceat(np.where(mean <= CALM * stretch.stake, series.time, 0), series.starts)
        calm[series.present] = np.maximum(calm_before[series.present], last_calm)

        alarmed = set(np.unique(series.series[mean >= 1]).tolist())
        # Each value is the series' next point to look at.
        open_cases = {s: series.points_of(s).start for s in (alarmed | self.state.raised.keys()) - self.pending.keys()}
        findings: list[Finding] = []
        while open_cases:
            alarms: list[Alarm] = []
            for number, point in open_cases.items():
                if number in self.state.raised:
                    findings += self._recover(stretch, number, point, moment)
                    before[number] = 0
                if number not in self.state.raised and number not in self.pending:
                    alarms += self._first_alarm(stretch, number, before[number], calm_before[number])
                before[number] = 0
            open_cases = {}
            for alarm, finding in self._hear(stretch, self._ready(alarms, moment), book, moment):
                findings += [finding] if finding else []
                own = series.points_of(alarm.series)
                open_cases[alarm.series] = own.start + int(np.searchsorted(series.time[own], alarm.bucket, "right"))
        return findings + list(self._retire(sheet, moment))

    def unfounded(self, book: Book, moment: Moment) -> Iterator[Passed]:
        """Alerts on the ledger that the runs no longer bear out."""
        for trigger in list(book.standing.values()):
            if trigger.rule == self.rule.name and trigger.response == "alert":
                if EARLY in trigger.evidence and (moment.heard_through - trigger.time).total_seconds() < RETIRED_AFTER:
                    continue
                series = self._grouping.find(trigger.scope)
                if series not in self.state.raised and series not in self.pending:
                    yield Passed(self.rule, trigger.scope, moment.heard_through)

    @property
    def _wealth(self) -> Floats:
        return self.state.memory.array("wealth", len(self._grouping.scopes), width=len(self._odds))

    def _array(self, name: str) -> Floats:
        return self.state.memory.array(name, len(self._grouping.scopes))

    def _add_up(self, sheet: Sheet, book: Book) -> _Stretch:
        series = sheet.cells.timeline(self._grouping)
        weighed = self.reference.weigh(sheet, series, self.state.memory.part("reference"))
        unit_stake, stake = sheet.once(
            ("stakes", self.rule.keys, self._budget),
            lambda memory: kernel.stakes_of(series, self._budget, self._width, memory),
        )
        floors, applied = self._floors.of(book), self._array("floor")
        for number in np.flatnonzero(floors > applied + 1e-3).tolist():
            self._start_over(number, floors[number])
        growth = kernel.growth_of(weighed.tallies, unit_stake, self._odds)
        growth[series.time < applied[series.series]] = 0
        return _Stretch(sheet, series, weighed, growth, unit_stake, stake)

    def _start_over(self, series: int, time: float) -> None:
        self._array("floor")[series] = time
        self._wealth[series] = 0
        self.state.raised.pop(series, None)

    def _first_alarm(self, stretch: _Stretch, series: int, carried: Floats, calm_until: float) -> Iterator[Alarm]:
        """Counts the series again from its floor, which may have moved since the pass over all series."""
        own, floor = stretch.series.points_of(series), self._array("floor")[series]
        points = slice(own.start + int(np.searchsorted(stretch.series.time[own], floor)), own.stop)
        times, stake = stretch.series.time[points], stretch.stake[points]
        if not len(times):
            return
        wealth = kernel.wealth_after(stretch.growth[points], stake, np.arange(len(times)) == 0, carried[None])
        self._wealth[series], mean = wealth[-1], kernel.mean_of(wealth, self._odds)
        crossed = np.flatnonzero(mean >= 1)
        stop = int(crossed[0]) + 1 if len(crossed) else len(times)
        calm = times[:stop][mean[:stop] <= CALM * stake[:stop]]
        calm_until = max(calm.max(initial=0), calm_until, floor) or times[0] - self._width
        self._array("calm")[series] = calm_until
        if len(crossed):
            point, bucket, weighed = points.start + stop - 1, int(times[stop - 1]), stretch.weighed
            calm_until = min(calm_until, bucket)
            lead_in = calm_until - (bucket - calm_until) - 10 * self._width
            yield Alarm(
                series=series,
                bucket=bucket,
                calm_until=int(calm_until),
                first_bucket=int(min(bucket, max(lead_in, floor, weighed.left_out[point] + 1))),
                recall=self.reference.recall(stretch.sheet, self._grouping.scopes[series], bucket),
                clips=self.reference.clips,
                odds=self._odds,
                likeliest=float(self._odds[wealth[stop - 1].argmax()]),
                stake=float(stretch.unit_stake[point]),
                dispersion=float(weighed.tallies.dispersion[point]),
                runs_per_clip=float(weighed.runs_per_clip[point]),
                boosted_until=float(weighed.boosted_until[point]),
                scale=float(weighed.scale[point]),
            )

    def _ready(self, alarms: list[Alarm], moment: Moment) -> list[Alarm]:
        asked = [(alarm.series, alarm.calm_until, alarm.bucket + self._width) for alarm in alarms]
        waits = waits_for(self._reader, METRICS[self.rule.metric], self._grouping, asked, moment) if alarms else ()
        return [
            replace(alarm, wait=wait)
            for alarm, (wait, present) in zip(alarms, waits, strict=True)
            if self._is_due(alarm.series, alarm.bucket, wait, present, moment)
        ]

    def _is_due(self, series: int, bucket: int, wait: float, present: float, moment: Moment) -> bool:
        missing = bucket + self._width + wait - present
        if missing > 0:
            self.pending[series] = Pending(bucket, moment.heard_through.timestamp() + missing)
        return missing <= 0

    def _hear(
        self, stretch: _Stretch, alarms: list[Alarm], book: Book, moment: Moment
    ) -> Iterator[tuple[Alarm, Finding | None]]:
        """Each alarm leaves its series raised, or resting if the rule keeps quiet about it."""
        rule, now, unheard = self.rule, moment.heard_through.timestamp(), []
        for alarm in alarms:
            wait = max(alarm.wait, LABEL_WAIT.get(rule.metric, 0))
            patience = max(RETIRED_AFTER, alarm.bucket - alarm.calm_until)
            self.state.raised[alarm.series] = Raised(wait, alarm.bucket, patience, min(alarm.likeliest, 3))
            latest = book.latest(rule.name, self._grouping.scopes[alarm.series])
            if latest and not latest.closed_at and not rule.quiet_if_explained:
                yield alarm, None
            else:
                unheard.append(alarm)
        if not unheard:
            return
        breaches = breaches_of(unheard, rule, self.question, self.reference.phrase, stretch.sheet, self._policy, now)
        for alarm, breach in zip(unheard, breaches, strict=True):
            if not breach:
                rests = self._array("rest")
                rests[alarm.series] = np.clip(2 * rests[alarm.series], *RESTS)
                self._start_over(alarm.series, alarm.bucket + rests[alarm.series])
            elif (capped := overtaken_at(breach, alarm.bucket, stretch.sheet.spells)) is not None:
                self._start_over(alarm.series, max(capped, alarm.bucket + self._width))
                breach = None
            yield alarm, breach

    def _recover(self, stretch: _Stretch, series: int, point: int, moment: Moment) -> Iterator[Passed]:
        """Only a person ends a revocation."""
        raised, points = self.state.raised[series], slice(point, stretch.series.points_of(series).stop)
        times, tallies = stretch.series.time[points], stretch.weighed.tallies
        if self.rule.revoke_to or not len(times):
            return
        n, k, healthy = tallies.n[points], tallies.k[points], tallies.healthy[points]
        raised, end = raised.after(times, kernel.log_likelihood_ratios(n, k, healthy, np.array([raised.odds]))[:, 0])
        self.state.raised[series] = raised
        if end is not None and end > raised.retires_at:
            yield self._pass(series, raised.retires_at)
        elif end is not None and self._is_due(series, end, raised.wait, moment.heard_through.timestamp(), moment):
            yield self._pass(series, end + self._width + raised.wait)

    def _retire(self, sheet: Sheet, moment: Moment) -> Iterator[Passed]:
        """Silence alone is no good news, but an alert on a version that has been replaced is over."""
        if self.rule.revoke_to or not self.state.raised:
            return
        owners, now = sheet.cells.timeline(self._owners), moment.heard_through.timestamp()
        for series, raised in list(self.state.raised.items()):
            owner = self._owners.find({key: self._grouping.scopes[series][key] for key in self._owners.keys})
            times = owners.time[owners.points_of(owner)] if owner is not None else np.empty(0)
            if series not in self.pending and (times[times <= now] > raised.retires_at).any():
                yield self._pass(series, raised.retires_at)

    def _pass(self, series: int, time: float) -> Passed:
        self._start_over(series, time)
        return Passed(self.rule, self._grouping.scopes[series], from_seconds(time))
