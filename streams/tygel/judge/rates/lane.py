"""Feeds the tracks that share a bucket width, and decides how far back each look must go."""

import math
import time
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import pairwise

from tygel.detect.timeline import Memory
from tygel.events.columns import LATEST_TIME
from tygel.judge.rates.caps import Spell, spells_from
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.rates.sheet import Sheet
from tygel.judge.rates.track import Track, TrackState
from tygel.judge.watch import Failed, Finding, Look, Passed
from tygel.policy.model import Policy
from tygel.store.database import StoreUnreachable

END_OF_TIME = int(LATEST_TIME.timestamp()) + 3600
RUNS_PER_STRETCH = 250_000
# State is kept at about these ages, in seconds before the latest run.
SNAPSHOT_AGES = (0, 60, 900, 7200, 43_200, 180_000)
# A look that goes further back than this is followed by a rest, this many times as long as it took.
DEEP, DEEP_REST = 900, 10
# A live judge reads a long history in looks of about this many seconds, so that other rules get their turn.
CATCH_UP_SECONDS = 20

_Snapshot = tuple[Memory, dict[str, TrackState]]


class Lane:
    def __init__(self, tracks: Sequence[Track], reader: CellReader, policy: Policy, budget: float) -> None:
        self.tracks = list(tracks)
        # A condition on the runs that it reads.
        self.among = "true"
        self._reader, self._policy, self._budget = reader, policy, budget
        self._width = tracks[0].reference.bucket_seconds
        # The store orders runs by the minute, so state is kept at no finer times.
        self._step = max(60, self._width)
        self._snapshots: dict[int, _Snapshot] = {0: (Memory(), {track.rule.name: TrackState() for track in tracks})}
        # The earliest start time whose cells have changed since they were counted, and the earliest put off.
        self._changed_from, self._put_off = 0, END_OF_TIME
        self._due_at = self._rested_at = 0.0
        # Where the last count began, and how far the history has been counted.
        self.counted_from = self._counted_to = 0

    def note_change(self, start: int, now: float) -> None:
        """A bucket that is still open cannot alarm, so counting it can wait until it ends."""
        self._changed_from = min(self._changed_from, start)
        closes = start - start % self._width + self._width
        self._due_at = min(self._due_at, closes if start <= now else now)

    def look(self, look: Look, latest_run: int, spells: frozenset[Spell], eager: bool) -> list[Finding]:
        """An `eager` look goes as far back as it must, rested or not."""
        if self._counted_to < END_OF_TIME:
            return self._catch_up(look, latest_run, spells)
        now = look.moment.heard_through.timestamp()
        pending = [pending for track in self.tracks for pending in track.pending.values()]
        rested = eager or look.moment.now.timestamp() >= self._rested_at
        wake_at = min([self._due_at, *(p.wake_at for p in pending)])
        if wake_at > now and not (rested and self._put_off < END_OF_TIME):
            return []
        start = min(self._changed_from, self._put_off, *(p.bucket for p in pending))
        # If a count raises, the next look starts as far back.
        self._changed_from, self._due_at, recent = start, 0, latest_run - DEEP
        # The skipped changes might explain a finding away, so one is only believed after a full count.
        if start < recent and not rested and not self._count_from(recent, look, latest_run, spells):
            self._changed_from, self._put_off, self._due_at = END_OF_TIME, start, math.inf
            return []
        began = time.monotonic()
        findings = self._count_from(start, look, latest_run, spells)
        if start < recent:
            self._rested_at = look.moment.now.timestamp() + (1 + DEEP_REST) * (time.monotonic() - began)
        self._changed_from, self._put_off, self._due_at = END_OF_TIME, END_OF_TIME, math.inf
        return findings + self._unfounded(look)

    def _catch_up(self, look: Look, latest_run: int, spells: frozenset[Spell]) -> list[Finding]:
        """What changes behind it meanwhile is counted once it has reached the present."""
        start, deadline = self._counted_to, time.monotonic() + CATCH_UP_SECONDS if look.moment.live else math.inf
        if self._changed_from >= start:
            self._changed_from, self._due_at = END_OF_TIME, math.inf
        findings = self._count_from(start, look, latest_run, spells, deadline)
        return findings + self._unfounded(look) if self._counted_to == END_OF_TIME else findings

    def _unfounded(self, look: Look) -> list[Passed]:
        return [passed for track in self.tracks for passed in track.unfounded(look.book, look.moment)]

    def _count_from(
        self, start: int, look: Look, latest_run: int, spells: frozenset[Spell], deadline: float = math.inf
    ) -> list[Finding]:
        self.counted_from = start = max(at for at in self._snapshots if at <= max(start, 0))
        self._snapshots = {at: states for at, states in self._snapshots.items() if at <= start}
        shared, states = deepcopy(self._snapshots[start])
        for track in self.tracks:
            track.state, track.pending = states[track.rule.name], {}
        kept = {(latest_run - age) // self._step * self._step for age in SNAPSHOT_AGES if look.moment.live}
        findings: list[Finding] = []
        for cells, end in self._stretches(start, kept):
            if cells:
                sheet = Sheet(cells, self._width, self._reader, spells, self._budget, shared)
                findings += self._advance(sheet, look)
                spells = sheet.spells
            overdue = end < END_OF_TIME and time.monotonic() > deadline and not any(t.pending for t in self.tracks)
            if end in kept or overdue:
                self._snapshots[end] = deepcopy((shared, states))
            if overdue:
                break
        self._counted_to = end
        self._thin_snapshots(latest_run)
        return findings

    def _stretches(self, start: int, stops: set[int]) -> Iterator[tuple[Cells | None, int]]:
        """The cells from `start` on, in parts that end at each of `stops` among other times."""
        for first, last in pairwise([start, *self._cuts(start), END_OF_TIME]):
            questions = [track.question for track in self.tracks]
            cells = self._reader.read(questions, self._width, first, last, self.among) if questions else None
            for begin, end in pairwise([first, *sorted(stop for stop in stops if first < stop < last), last]):
                yield cells and cells.between(begin, end), end

    def _cuts(self, start: int) -> list[int]:
        """Bounds the runs in one stretch, and with them the memory that it takes."""
        cuts, runs = [], 0
        for row in self._reader.database.rows(
            f"SELECT intDiv(toInt64(minute), {self._step}) * {self._step} AS at, count() AS runs FROM runs "
            f"WHERE minute >= {start} GROUP BY at ORDER BY at"
        ):
            if runs >= RUNS_PER_STRETCH:
                cuts.append(row["at"])
                runs = 0
            runs += row["runs"]
        return cuts

    def _advance(self, sheet: Sheet, look: Look) -> list[Finding]:
        findings: list[Finding] = []
        for track in list(self.tracks):
            try:
                found = track.advance(sheet, look.book, look.moment)
            except StoreUnreachable:
                raise
            except Exception as error:
                # Its state is half updated, so it sits out until everything is counted afresh.
                found = [Failed(track.rule, error)]
                self.tracks.remove(track)
            findings += found
            sheet.spells |= spells_from(found, look.book, self._policy)
        return findings

    def _thin_snapshots(self, latest_run: int) -> None:
        """Keeps the oldest of each doubling in age, so that there are few, and going back is rarely wasteful."""
        oldest: dict[int, int] = {}
        for at in sorted(self._snapshots):
            oldest.setdefault(int(math.log2(max(1, (latest_run - at) / self._step))), at)
        keep = {0, max(self._snapshots), *oldest.values()}
        self._snapshots = {at: states for at, states in self._snapshots.items() if at in keep}
