"""Judges all the rules on rates: shares out the budget, notes what has changed, and lets each lane count."""

import math
from dataclasses import replace
from datetime import timedelta

from tygel.clock import EPOCH
from tygel.judge.rates.budget import budget_of
from tygel.judge.rates.caps import Spell, bears_on, follows_a_cap, heeds_caps, spells_from, spells_on
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.lane import Lane
from tygel.judge.rates.reference import judges_releases, reference_of
from tygel.judge.rates.releases import Early, EarlyTrack, ReleaseLane
from tygel.judge.rates.runs import Acceptance, Runs, acceptances_of, could_count_against, question_of
from tygel.judge.rates.track import Track
from tygel.judge.rates.unserved import NAMELESS, Hosting
from tygel.judge.watch import Failed, Finding, Look, Watch
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.store.database import Database
from tygel.store.metrics import METRICS
from tygel.store.sql import literal

REBUILD_EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=1)
MOST_RECOUNTS = 4


class RateWatch(Watch):
    name = "rates"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._reader: CellReader | None = None
        self._rebuild_at = EPOCH
        self._acceptances: list[Acceptance] = []
        self._spells: frozenset[Spell] = frozenset()
        # A rule sleeps, and costs nothing, until the first run that could count against it.
        self._asleep: list[Track] = []
        self._lanes: dict[int, Lane] = {}
        self._releases: ReleaseLane | None = None
        self._latest_run = 0

    @property
    def rules(self) -> list[RateRule]:
        return self.policy.rules_of(RateRule)

    @property
    def _all_lanes(self) -> list[Lane]:
        return [*([self._releases] if self._releases else []), *self._lanes.values()]

    @property
    def _lanes_that_heed_caps(self) -> list[Lane]:
        return [lane for lane in self._all_lanes if any(heeds_caps(track.rule) for track in lane.tracks)]

    @property
    def _least_budget(self) -> float:
        return min(budget_of(rule, self.policy) for rule in self.rules)

    def look(self, look: Look) -> list[Finding]:
        acceptances = acceptances_of(look.book.restorations)
        findings: list[Finding] = []
        if not self._reader or look.moment.now >= self._rebuild_at or acceptances != self._acceptances:
            self._rebuild(look, acceptances)
            findings += [passed for track in self._asleep for passed in track.unfounded(look.book, look.moment)]
        elif look.changed:
            self._note_runs(look.changed, self._reader, look)
        if look.recounted_from:
            self._note_change(int(look.recounted_from.timestamp()), look)

        self._note_spells(spells_on(look.book) | spells_from(look.unfiled, look.book, self.policy), look)
        found = self._count(look)
        if any(isinstance(finding, Failed) for finding in found):
            self._rebuild_at = min(self._rebuild_at, look.moment.now + RETRY_AFTER)
        found = self._under_their_own_caps(found, look)
        spells = self._spells | spells_from(found, look.book, self.policy)
        return findings + [finding for finding in found if not follows_a_cap(finding, spells)]

    def _under_their_own_caps(self, found: list[Finding], look: Look) -> list[Finding]:
        """A cap that was found just now may have come before other findings. Those are counted again, under it."""
        for _ in range(MOST_RECOUNTS):
            new = spells_from(found, look.book, self.policy) - self._spells
            sound = [finding for finding in found if not any(bears_on(spell, finding) for spell in new)]
            if len(sound) == len(found):
                break
            self._note_spells(self._spells | spells_from(sound, look.book, self.policy), look)
            for lane in self._lanes_that_heed_caps:
                lane.note_change(lane.counted_from, look.moment.heard_through.timestamp())
            found = sound + [f for f in self._count(look, eager=True) if heeds_caps(f.rule) and f not in sound]
        return found

    def _count(self, look: Look, eager: bool = False) -> list[Finding]:
        return [f for lane in self._all_lanes for f in lane.look(look, self._latest_run, self._spells, eager)]

    def _rebuild(self, look: Look, acceptances: list[Acceptance]) -> None:
        """Starts from the oldest run in the policy's `history`, so that baselines follow the agents over time."""
        if look.tally is None:
            raise TypeError("rates are judged after the fold")
        for accepted in acceptances:
            if METRICS[accepted.metric].measure:
                look.tally.thresholds.start_over(accepted.metric, accepted.work, accepted.since)
        since = look.moment.now - self.policy.history if look.moment.live else EPOCH
        history = f"arrived >= {literal(since)}"
        self._reader = reader = CellReader(self.database, Runs(look.tally, since, Hosting(self.database, history)))
        asked = [(rule, question_of(rule, acceptances)) for rule in self.rules]
        self._asleep = [Track(rule, q, reference_of(rule, q), reader, self.policy) for rule, q in asked]
        early = [
            EarlyTrack(rule, q, Early(reference_of(rule, q)), reader, self.policy)
            for rule, q in asked
            if judges_releases(rule)
        ]
        self._releases = ReleaseLane(early, reader, self.policy, self._least_budget) if early else None
        self._lanes, self._acceptances, self._rebuild_at = {}, acceptances, EPOCH
        self._note_runs(history, reader, look)
        self._rebuild_at = look.moment.now + REBUILD_EVERY

    def _note_runs(self, runs: str, reader: CellReader, look: Look) -> None:
        conditions = {track: could_count_against(track.rule) for track in self._asleep}
        signs = {sql: f"sign_{number}" for number, sql in enumerate(dict.fromkeys(conditions.values()))}
        [changes] = self.database.rows(
            f"""SELECT minOrNull(toInt64(minute)) AS first, max(conversation_id != '') AS conversations,
                max({NAMELESS}) AS nameless,
                {"".join(f"max({sql}) AS {name}, " for sql, name in signs.items())}
                maxIf(toInt64(minute), minute <= {int(look.moment.heard_through.timestamp())}) AS last
            FROM runs WHERE {runs}"""
        )
        if changes["first"] is None:
            return
        self._latest_run = max(self._latest_run, changes["last"])
        if changes["conversations"]:
            reader.runs = replace(reader.runs, any_conversations=True)
        reader.runs.hosting.note(runs, changes["nameless"])
        self._wake([track for track, sql in conditions.items() if changes[signs[sql]]], reader)
        if self._releases:
            self._releases.note_releases(changes["first"], look.moment.heard_through.timestamp())
        self._note_change(changes["first"], look)

    def _wake(self, tracks: list[Track], reader: CellReader) -> None:
        """They need all the history, so their lanes count afresh."""
        self._asleep = [track for track in self._asleep if track not in tracks]
        for width in {track.reference.bucket_seconds for track in tracks}:
            awake = self._lanes[width].tracks if width in self._lanes else []
            joined = [*awake, *(track for track in tracks if track.reference.bucket_seconds == width)]
            joined.sort(key=lambda track: (not track.rule.revoke_to, track.rule.name))
            self._lanes[width] = Lane(joined, reader, self.policy, self._least_budget)

    def _note_spells(self, spells: frozenset[Spell], look: Look) -> None:
        """A new cap changes the counts from its start, and a lifted one from its end."""
        standing = {(spell.scope, spell.start) for spell in self._spells}
        for spell in spells - self._spells:
            since = spell.end if (spell.scope, spell.start) in standing and spell.end < math.inf else spell.start
            for lane in self._lanes_that_heed_caps:
                lane.note_change(int(since), look.moment.heard_through.timestamp())
        self._spells = spells

    def _note_change(self, start: int, look: Look) -> None:
        for lane in self._all_lanes:
            lane.note_change(start, look.moment.heard_through.timestamp())
