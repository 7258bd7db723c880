"""What each kind of rate rule holds a series against."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tygel.autonomy.scope import Scope
from tygel.detect import beside, drift
from tygel.detect.shiryaev_roberts import ANY_CHANGE, LARGE_CHANGE, Tallies
from tygel.detect.timeline import Flags, Floats, Ints, Memory, Timeline
from tygel.events.types import VERSION_KEYS
from tygel.judge.rates.runs import Question
from tygel.judge.rates.sheet import Sheet
from tygel.policy.rates import CanaryRule, DriftRule, LimitRule, OutageRule, RateRule
from tygel.policy.rule import BY_AGENT

MOST_CLIPS = 8


@dataclass(frozen=True)
class Rows:
    """Some weighted runs, `k` of them bad."""

    bucket: Ints
    configuration: Ints
    stratum: Ints
    n: Floats
    k: Floats


@dataclass(frozen=True)
class Trials:
    """For each row: what the detector counts, the highest healthy chance that one is bad, and the usual rate."""

    n: Floats
    k: Floats
    healthy: Floats
    usual: Floats
    judged: Flags
    # For a canary: n and k of the runs beside it, shared among its rows.
    control: tuple[Floats, Floats] | None = None


Recall = Callable[[Rows], Trials]


@dataclass(frozen=True)
class Weighed:
    """For each bucket of each series."""

    tallies: Tallies
    # A bucket counts as one clip for each `runs_per_clip`, and as more before `boosted_until`.
    runs_per_clip: Floats
    boosted_until: Floats
    # The series' last bucket so far that was left out as an outage.
    left_out: Floats
    # What pooling has made of the rows' own healthy rates.
    scale: Floats

    @classmethod
    def plain(cls, n: Floats, k: Floats, healthy: Floats) -> "Weighed":
        ones, zeros = np.ones(len(n)), np.zeros(len(n))
        return cls(Tallies(n, k, healthy, ones, ones), np.full(len(n), np.inf), zeros, zeros, ones)


class Reference(ABC):
    bucket_seconds = drift.BUCKET_SECONDS
    odds = ANY_CHANGE
    most_boost: float = MOST_CLIPS
    # Ends a trigger's summary, before the rate.
    phrase: str

    @abstractmethod
    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        """A healthy rate must not rest on its own bucket's outcomes."""

    @abstractmethod
    def recall(self, sheet: Sheet, scope: Scope, bucket: int) -> Recall:
        """Weighs runs again as the series did at that bucket, whatever has been learnt since."""

    def clips(self, bucket: Ints, n: Floats, runs_per_clip: Floats | float, boosted_until: Floats | float) -> Floats:
        boosted = drift.BOOST * np.clip(np.sqrt(n / drift.BUSY_RUNS), 1, self.most_boost)
        return np.where(bucket < boosted_until, boosted, np.clip(n / runs_per_clip, 1, MOST_CLIPS))

    def _clipped(self, weighed: Weighed, series: Timeline, runs_per_clip: Floats, boosted_until: Floats) -> Weighed:
        clips = self.clips(series.time, weighed.tallies.n, runs_per_clip, boosted_until)
        tallies = replace(weighed.tallies, clips=clips)
        return replace(weighed, tallies=tallies, runs_per_clip=runs_per_clip, boosted_until=boosted_until)


class Limit(Reference):
    bucket_seconds = 5
    phrase = "the limit is"
    # Empty ones count too, or an agent that only runs in batches would need five bad batches.
    RECENT_BUCKETS = 12
    RUNS_PER_CLIP = 10

    def __init__(self, rule: LimitRule, question: Question) -> None:
        self._rate, self._question = rule.max_rate, question

    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        """A batch that starts all at once never fills five buckets, so one far larger than of late counts as more."""
        n, k = map(series.sum_rows, sheet.counts(self._question))
        gap = series.time - series.previous(series.time.astype(np.float64), memory, "last bucket")
        recent = series.fading_sum(n, np.exp(-gap / (sheet.width * self.RECENT_BUCKETS)), memory, "recent runs")
        typical = (recent - n) / self.RECENT_BUCKETS
        weighed = Weighed.plain(n, k, np.full(len(n), self._rate))
        return self._clipped(weighed, series, np.maximum(self.RUNS_PER_CLIP, 2 * typical), weighed.boosted_until)

    def recall(self, sheet: Sheet, scope: Scope, bucket: int) -> Recall:
        def trials(rows: Rows) -> Trials:
            rate = np.full(len(rows.n), self._rate)
            return Trials(rows.n, rows.k, rate, rate, rate < 1)

        return trials


class Drift(Reference):
    phrase = "the baseline for the same work is"

    def __init__(self, rule: RateRule, question: Question, factor: float, ignore_outages: bool = False) -> None:
        self._keys, self._pooled = rule.keys, "agent" not in rule.keys
        self._question, self._factor, self._ignore_outages = question, factor, ignore_outages

    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        question, size = self._question, len(series.time)
        outage = np.zeros(len(sheet.cells), dtype=np.bool_)
        if self._ignore_outages:
            outage = sheet.outages(question.outage or question)
        rows = sheet.once(
            ("judged", question, self._factor, self._pooled, self._ignore_outages),
            lambda _: drift.Judged.of(
                *sheet.counts(question), sheet.baseline(question), self._factor, self._pooled, ~outage
            ),
        )
        tallies, scale = drift.tallies_of(series, rows), np.ones(size)
        if self._pooled:
            healthy = drift.pooled_healthy(series, sheet.timeline(*self._keys, *BY_AGENT), rows, self._factor)
            scale = np.minimum(1, healthy / np.maximum(tallies.healthy, 1e-12))
        skipped = (series.sum_rows(outage) > 0) & (tallies.n == 0)
        left_out = series.latest(skipped, series.time[skipped] * 1.0, memory, "left out", fill=0)
        never = np.zeros(size)
        weighed = Weighed(replace(tallies, healthy=tallies.healthy * scale), never + np.inf, never, left_out, scale)
        released = set(self._keys) & set(VERSION_KEYS)
        until = drift.boosted_until(series, tallies.n, sheet.width, memory) if released else never
        return self._clipped(weighed, series, drift.runs_per_clip(series, tallies.n, sheet.width, memory), until)

    def recall(self, sheet: Sheet, scope: Scope, bucket: int) -> Recall:
        strata = sheet.reader.strata_within(scope)
        bound, usual, pool_runs = sheet.baseline_at(self._question, strata, bucket).T
        healthy = drift.healthy_rates(bound, usual, pool_runs, self._factor, self._pooled)

        def trials(rows: Rows) -> Trials:
            place = np.minimum(np.searchsorted(strata, rows.stratum), len(strata) - 1)
            judged = (strata[place] == rows.stratum) & (healthy[place] < 1)
            return Trials(rows.n * judged, rows.k * judged, healthy[place], usual[place], judged)

        return trials


class Outage(Drift):
    """Each agent is a witness of its own, so one bucket can be enough. Other buckets can only clear the series."""

    phrase = "it hit most agents at once, with no release to explain it. The baseline is"
    RUNS_PER_CLIP = 10

    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        weighed = super().weigh(sheet, series, memory)
        per_clip = np.full(len(series.time), self.RUNS_PER_CLIP * 1.0)
        weighed = self._clipped(weighed, series, per_clip, weighed.boosted_until)
        during = series.sum_rows(sheet.outages(self._question)) > 0
        return replace(weighed, tallies=replace(weighed.tallies, clips=weighed.tallies.clips * during))


class Canary(Reference):
    phrase = "the versions running beside it have"

    def __init__(self, rule: CanaryRule, question: Question) -> None:
        self._factor, self._question = rule.factor, question

    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        cells, births = sheet.cells, sheet.births()
        n, k = sheet.counts(self._question)
        work = cells.timeline(None)
        if len(work.time) == len(cells):
            nothing = np.zeros(len(series.time))
            return Weighed.plain(nothing, nothing, nothing)
        controls = beside.controls_of(work.point_of_row, births[cells.configuration], n, k)
        trials, hits, chance = beside.as_trials(n, k, *controls, self._factor)
        size = series.sum_rows(trials)
        weighed = Weighed.plain(size, series.sum_rows(hits), series.sum_rows(trials * chance) / np.maximum(size, 1e-12))
        return self._clipped(weighed, series, weighed.runs_per_clip, np.full(len(size), np.inf))

    def recall(self, sheet: Sheet, scope: Scope, bucket: int) -> Recall:
        births = sheet.births()

        def trials(rows: Rows) -> Trials:
            cell = Timeline.of_rows(rows.stratum * len(births) + rows.configuration, rows.bucket)
            one, n, k = cell.row_of_point, cell.sum_rows(rows.n), cell.sum_rows(rows.k)
            work = Timeline.of_rows(rows.stratum[one], cell.time).point_of_row
            control_n, control_k = beside.controls_of(work, births[rows.configuration[one]], n, k)
            size, _, chance = beside.as_trials(n, k, control_n, control_k, self._factor)
            of_row, usual = cell.point_of_row, control_k / np.maximum(control_n, 1e-12)
            judged, share = control_n[of_row] > 0, rows.n / np.maximum(n[of_row], 1e-12)
            control = (control_n[of_row] * share, control_k[of_row] * share)
            return Trials(size[of_row] * share, rows.k * judged, chance[of_row], usual[of_row], judged, control)

        return trials


def judges_releases(rule: RateRule) -> bool:
    """Alerts that defer to others can wait, and a rule with a `bucket` has said how patient it is."""
    names_releases = "agent" in rule.keys and not set(rule.keys).isdisjoint(VERSION_KEYS)
    return isinstance(rule, DriftRule | CanaryRule) and names_releases and not (rule.bucket or rule.quiet_if_explained)


def reference_of(rule: RateRule, question: Question) -> Reference:
    reference = _of_kind(rule, question)
    if rule.bucket:
        reference.bucket_seconds = int(rule.bucket.total_seconds())
    return reference


def _of_kind(rule: RateRule, question: Question) -> Reference:
    match rule:
        case LimitRule():
            return Limit(rule, question)
        case CanaryRule():
            return Canary(rule, question)
        case OutageRule():
            return Outage(rule, question, factor=2)
        case DriftRule():
            reference = Drift(rule, question, rule.factor, rule.ignore_outages)
            reference.odds = LARGE_CHANGE if rule.size == "large" else ANY_CHANGE
            # Its first minutes are judged apart, where a cold start can be told from a bad release.
            reference.most_boost = drift.TWO_BUCKETS if judges_releases(rule) else MOST_CLIPS
            return reference
    raise TypeError(f"no reference for a {rule.kind} rule")
