"""A busy release can do much harm inside one bucket, so its first minutes are also judged in short ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tygel.autonomy.book import Book
from tygel.autonomy.scope import Scope
from tygel.detect.timeline import Floats, Ints, Memory, Timeline
from tygel.judge.rates.caps import Spell
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.lane import Lane
from tygel.judge.rates.reference import MOST_CLIPS, Canary, Recall, Reference, Weighed
from tygel.judge.rates.sheet import Sheet
from tygel.judge.rates.track import EARLY, Track
from tygel.judge.watch import Breach, Finding, Look, Moment, Passed
from tygel.policy.model import Policy
from tygel.store.counts import BUCKET_SECONDS
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import literal

# A release is busy if it has this many runs in this many seconds from its first.
BUSY_RUNS, FIRST_SECONDS = 100, 300
# Its baseline is the runs of this many seconds before it, which is enough to measure how they vary.
LOOK_BACK = 6 * 3600


class Early(Reference):
    """Clips evidence by runs rather than by buckets, so a cold start that spoils a few dozen cannot fire."""

    bucket_seconds = 5

    def __init__(self, usual: Reference) -> None:
        self._usual, self.odds, self.phrase = usual, usual.odds, usual.phrase
        # A canary's trials are its bad runs only.
        self._runs_per_clip = 10 if isinstance(usual, Canary) else BUSY_RUNS / 4

    def weigh(self, sheet: Sheet, series: Timeline, memory: Memory) -> Weighed:
        weighed = self._usual.weigh(sheet, series, memory)
        until = np.where(weighed.boosted_until > 0, series.births(memory) + FIRST_SECONDS, 0)
        return self._clipped(weighed, series, np.full(len(until), self._runs_per_clip), until)

    def recall(self, sheet: Sheet, scope: Scope, bucket: int) -> Recall:
        return self._usual.recall(sheet, scope, bucket)

    def clips(self, bucket: Ints, n: Floats, runs_per_clip: Floats | float, boosted_until: Floats | float) -> Floats:
        return np.where(bucket < boosted_until, np.minimum(n / runs_per_clip, MOST_CLIPS), 0)


class EarlyTrack(Track):
    """It sees too little to say that a finding has passed, and leaves that to the rule's usual track."""

    def advance(self, sheet: Sheet, book: Book, moment: Moment) -> list[Finding]:
        found = super().advance(sheet, book, moment)
        return [replace(f, evidence={**f.evidence, EARLY: True}) for f in found if isinstance(f, Breach)]

    def unfounded(self, book: Book, moment: Moment) -> Iterator[Passed]:
        return iter(())


class ReleaseLane(Lane):
    """Reads only the runs around busy releases, and costs nothing until there is one."""

    def __init__(self, tracks: Sequence[Track], reader: CellReader, policy: Policy, budget: float) -> None:
        super().__init__(tracks, reader, policy, budget)
        # Each is an agent, its environment and the release's first second.
        self._releases: set[tuple[str, str, int]] = set()
        self._until = 0

    def note_change(self, start: int, now: float) -> None:
        if start < self._until:
            super().note_change(start, now)

    def look(self, look: Look, latest_run: int, spells: frozenset[Spell], eager: bool) -> list[Finding]:
        return super().look(look, latest_run, spells, eager) if self._releases else []

    def note_releases(self, start: int, now: float) -> None:
        """Finds those that the runs from `start` on may have made busy."""
        if not (new := self._busy_releases(start - FIRST_SECONDS - BUCKET_SECONDS) - self._releases):
            return
        self._releases |= new
        self._until = max(self._until, *(at + FIRST_SECONDS + BUCKET_SECONDS for *_, at in new))
        agents, environments, times = zip(*self._releases, strict=True)
        slots = (
            f"range(intDiv(greatest(at - {LOOK_BACK}, 0), {BUCKET_SECONDS}), "
            f"intDiv(at + {FIRST_SECONDS}, {BUCKET_SECONDS}) + 1)"
        )
        self.among = f"""minute BETWEEN {max(0, min(times) - LOOK_BACK)} AND {self._until}
            AND (agent, environment, toInt64(intDiv(toUnixTimestamp(minute), {BUCKET_SECONDS}))) IN (
                SELECT released, place, toInt64(arrayJoin({slots})) FROM system.one
                ARRAY JOIN {literal(agents)} AS released, {literal(environments)} AS place,
                    CAST({literal(times)}, 'Array(Int64)') AS at)"""
        self.note_change(max(0, min(at for *_, at in new) - LOOK_BACK - BUCKET_SECONDS), now)

    def _busy_releases(self, since: int) -> set[tuple[str, str, int]]:
        firsts = self._reader.configurations.firsts
        if len(firsts) < 2 or firsts.max() / 1e6 < since:
            return set()
        counted = f"counts FINAL WHERE bucket >= {max(0, since - BUCKET_SECONDS)}"
        busy = f"SELECT configuration_id FROM {counted} GROUP BY configuration_id HAVING sum(runs) >= {BUSY_RUNS}"
        of_busy_agents = f"agent IN (SELECT agent FROM configurations WHERE configuration_id IN ({busy}))"
        rows = self._reader.database.rows(
            f"""SELECT agent, environment, at FROM (SELECT configuration_id, bucket, runs FROM {counted}) AS counted
            JOIN (
                SELECT configuration_id, agent, environment, toInt64(toUnixTimestamp(first_seen)) AS at
                FROM ({CONFIGURATIONS.members(of_busy_agents)})
                QUALIFY row_number() OVER (PARTITION BY agent, environment ORDER BY first_seen, configuration_id) > 1
            ) AS releases USING configuration_id
            WHERE at >= {since} AND toInt64(bucket) <= at + {FIRST_SECONDS}
            GROUP BY configuration_id, agent, environment, at HAVING sum(runs) >= {BUSY_RUNS}"""
        )
        return {(row["agent"], row["environment"], row["at"]) for row in rows}
