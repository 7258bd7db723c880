"""Decides how far back each look must go, and feeds the rules' tracks from there."""

import math
import time
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.runs import Runs, question_of
from tygel.judge.rates.track import Track, TrackState
from tygel.judge.watch import Failed, Finding, Look, Watch
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.store.database import Database, StoreUnreachable
from tygel.store.sql import literal

# Every rule's buckets divide this, so state can be kept at any multiple of it.
STEP = 300
END_OF_TIME = int(LATEST_TIME.timestamp()) + STEP
RUNS_PER_STRETCH = 250_000
# State is kept at about these ages, in seconds before the latest run.
SNAPSHOT_AGES = (60, 900, 7200, 43_200, 180_000)
# A look that goes further back than this is followed by a rest, this many times as long as it took.
DEEP, DEEP_REST = 900, 10
REBUILD_EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=1)


class RateWatch(Watch):
    name = "rates"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._reader: CellReader | None = None
        self._tracks: list[Track] = []
        self._rebuild_at = EPOCH
        self._acceptances = 0
        # Every track's state as it was at some start times.
        self._snapshots: dict[int, dict[str, TrackState]] = {}
        self._latest_run = 0
        # The earliest start time whose cells have changed since they were counted, and the earliest put off.
        self._changed_from = self._put_off = END_OF_TIME
        self._rested_at = 0.0

    @property
    def rules(self) -> list[RateRule]:
        return self.policy.rules_of(RateRule)

    def look(self, look: Look) -> list[Finding]:
        now = look.moment.heard_through.timestamp()
        acceptances = sum(restored.resolution == "accepted" for restored in look.book.restorations)
        if not self._reader or look.moment.now >= self._rebuild_at or acceptances != self._acceptances:
            self._rebuild(look)
            self._acceptances = acceptances
        elif look.changed:
            self._note_changes(look.changed, now)
        if look.recounted_from:
            self._changed_from = min(self._changed_from, int(look.recounted_from.timestamp()))

        pending = [pending for track in self._tracks for pending in track.pending.values()]
        rested = time.monotonic() >= self._rested_at
        due = any(p.wake_at <= now for p in pending) or (rested and self._put_off < END_OF_TIME)
        if self._changed_from == END_OF_TIME and not due:
            return []
        start = min(self._changed_from, self._put_off, *(p.bucket for p in pending))
        # If a count raises, the next look starts as far back.
        self._changed_from, recent = start, self._latest_run - DEEP
        if start < recent and not rested:
            findings = self._count_from(recent, look)
            # The skipped changes might explain a finding away, so one is only believed after a full count.
            if not findings:
                self._changed_from, self._put_off = END_OF_TIME, start
                return []
        began = time.monotonic()
        findings = self._count_from(start, look)
        if start < recent:
            self._rested_at = time.monotonic() + DEEP_REST * (time.monotonic() - began)
        self._changed_from = self._put_off = END_OF_TIME
        return findings + [passed for track in self._tracks for passed in track.unfounded(look.book, look.moment)]

    def _rebuild(self, look: Look) -> None:
        """Starts from the oldest run in the policy's `history`, so that baselines follow the agents over time."""
        if look.tally is None:
            raise TypeError("rates are judged after the fold")
        since = look.moment.now - self.policy.history if look.moment.live else EPOCH
        self._reader = reader = CellReader(self.database, look.tally, Runs(since, any_conversations=False))
        share = self.policy.false_alarms_per_year / len(self.rules)
        self._tracks = [Track(rule, question_of(rule, look.book.restorations), reader, share) for rule in self.rules]
        self._snapshots = {0: {track.rule.name: TrackState() for track in self._tracks}}
        self._rebuild_at, self._changed_from, self._rested_at = EPOCH, 0, 0
        self._note_changes(f"arrived >= {literal(since)}", look.moment.heard_through.timestamp())
        self._rebuild_at = look.moment.now + REBUILD_EVERY

    def _note_changes(self, runs: str, now: float) -> None:
        [changes] = self.database.rows(
            f"""SELECT minOrNull(toInt64(minute)) AS first, maxIf(toInt64(minute), minute <= {int(now)}) AS last,
                max(conversation_id != '') AS conversations FROM runs WHERE {runs}"""
        )
        if changes["first"] is not None:
            self._changed_from = min(self._changed_from, changes["first"])
            self._latest_run = max(self._latest_run, changes["last"])
        if changes["conversations"] and self._reader:
            self._reader.runs = replace(self._reader.runs, any_conversations=True)

    def _count_from(self, start: int, look: Look) -> list[Finding]:
        start = max(at for at in self._snapshots if at <= max(start, 0))
        self._snapshots = {at: states for at, states in self._snapshots.items() if at <= start}
        for track in self._tracks:
            track.state, track.pending = deepcopy(self._snapshots[start][track.rule.name]), {}
        kept = {(self._latest_run - age) // STEP * STEP for age in SNAPSHOT_AGES} if look.moment.live else set()
        cuts = sorted({start, END_OF_TIME, *(at for at in kept if at > start), *self._cuts(start)})
        findings: list[Finding] = []
        for begin, end in pairwise(cuts):
            findings += self._advance(begin, end, look)
            if end in kept:
                self._snapshots[end] = {track.rule.name: deepcopy(track.state) for track in self._tracks}
        self._thin_snapshots()
        return findings

    def _cuts(self, start: int) -> list[int]:
        """Bounds the runs in one stretch, and with them the memory that it takes."""
        cuts, runs = [], 0
        for row in self.database.rows(
            f"SELECT toInt64(toStartOfFiveMinutes(minute)) AS at, count() AS runs FROM runs "
            f"WHERE minute >= {start} GROUP BY at ORDER BY at"
        ):
            if runs >= RUNS_PER_STRETCH:
                cuts.append(row["at"])
                runs = 0
            runs += row["runs"]
        return cuts

    def _advance(self, start: int, end: int, look: Look) -> list[Finding]:
        findings: list[Finding] = []
        for width in {track.reference.bucket_seconds for track in self._tracks}:
            tracks = [track for track in self._tracks if track.reference.bucket_seconds == width]
            cells = self._reader.read([track.question for track in tracks], width, start, end) if self._reader else None
            for track in tracks if cells else ():
                try:
                    findings += track.advance(cells, look.book, look.moment) if cells else []
                except StoreUnreachable:
                    raise
                except Exception as error:
                    # Its state is half updated, so it sits out until everything is counted afresh.
                    findings.append(Failed(track.rule, error))
                    self._tracks.remove(track)
                    self._rebuild_at = min(self._rebuild_at, look.moment.now + RETRY_AFTER)
        return findings

    def _thin_snapshots(self) -> None:
        """Keeps the oldest of each doubling in age, so that there are few, and going back is rarely wasteful."""
        oldest: dict[int, int] = {}
        for at in sorted(self._snapshots):
            oldest.setdefault(int(math.log2(max(1, (self._latest_run - at) / STEP))), at)
        keep = {0, max(self._snapshots), *oldest.values()}
        self._snapshots = {at: states for at, states in self._snapshots.items() if at in keep}
