"""What is known of each agent that sends heartbeats, and how new signs of life change it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from tygel.events.types import UNREPORTED
from tygel.judge.watch import Moment
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.sql import literal

MAX_INSTANCES = 1_000
ENVIRONMENT = f"if(environment = '', {literal(UNREPORTED['environment'])}, environment)"
_MICROSECOND = timedelta(microseconds=1)

Owner = tuple[str, str]
"""An agent and its environment."""


@dataclass(frozen=True)
class Stretch:
    """One agent's signs of life with no long silence between them."""

    owner: Owner
    first: datetime
    last: datetime
    first_arrived: datetime
    last_arrived: datetime
    # Each instance's last heartbeat in seconds since 1970, and whether it said `stopping`.
    beats: Mapping[str, tuple[float, bool]]


@dataclass(frozen=True)
class Pulse:
    """A row of `presence`."""

    agent: str
    environment: str
    first_sign: datetime
    last_sign: datetime
    last_arrived: datetime
    silent: bool = False
    beating: Mapping[str, float] = field(default_factory=dict)
    stopped: Mapping[str, float] = field(default_factory=dict)
    counted: int = 0
    received: int = 0

    @property
    def subject(self) -> dict[str, str]:
        return {"agent": self.agent, "environment": self.environment}

    def expected(self, after: timedelta) -> list[str]:
        """The instances that owe a heartbeat. One that was already gone when the others stopped owes none."""
        gone = max((*self.beating.values(), *self.stopped.values())) - after.total_seconds()
        # A `stopping` that names no instance speaks for all.
        return sorted(name for name, beat in self.beating.items() if beat > max(gone, self.stopped.get("", gone)))

    def hearing(self, stretch: Stretch, memory: timedelta) -> "Pulse":
        """Only what is newer than all before it is a sign of life, so a redelivery is none."""
        beats = {name: (beat, False) for name, beat in self.beating.items()}
        beats |= {name: (beat, True) for name, beat in self.stopped.items()}
        beats |= {name: max(beat, beats.get(name, beat)) for name, beat in stretch.beats.items()}
        kept = sorted(beats.items(), key=itemgetter(1), reverse=True)[:MAX_INSTANCES]
        oldest = kept[0][1][0] - memory.total_seconds()
        pulse = replace(
            self,
            first_sign=min(self.first_sign, stretch.first),
            beating={name: beat for name, (beat, stopping) in kept if beat >= oldest and not stopping},
            stopped={name: beat for name, (beat, stopping) in kept if beat >= oldest and stopping},
        )
        if stretch.last <= self.last_sign:
            return pulse
        return replace(pulse, last_sign=stretch.last, last_arrived=stretch.last_arrived, silent=False)


_COLUMNS = [column.name for column in fields(Pulse)]
_INSTANCES = ("beating", "stopped")


def load_pulses(database: Database) -> dict[Owner, Pulse]:
    rows = database.rows(f"SELECT {', '.join(_COLUMNS)} FROM presence FINAL")
    for row in rows:
        row.update({name: dict(row[name]) for name in _INSTANCES})
    return {(row["agent"], row["environment"]): Pulse(**row) for row in rows}


def save_pulses(database: Database, pulses: Collection[Pulse]) -> None:
    types = dict.fromkeys(_INSTANCES, pa.map_(pa.string(), pa.float64()))
    if pulses:
        columns = {name: pa.array([getattr(pulse, name) for pulse in pulses], types.get(name)) for name in _COLUMNS}
        database.insert("presence", pa.table(columns))


def is_first_copy(database: Database, stretch: Stretch) -> bool:
    """Whether its last sign had not been stored before."""
    same = (
        f"type IN ('heartbeat', 'agent_run') AND agent = {literal(stretch.owner[0])} AND time = {literal(stretch.last)}"
    )
    return not database.value(f"SELECT count() FROM events WHERE {same} AND arrived < {literal(stretch.first_arrived)}")


def stretches_in(database: Database, new: Span, moment: Moment, silence: timedelta) -> Iterator[Stretch]:
    """Of the agents that send heartbeats, oldest first, cut wherever nothing was said for longer than `silence`.

    Only heartbeats and runs count: reviewers, scanners and gateways can go on reporting an agent that has gone dark.
    Live, an event is no later than its arrival. In a replay it arrives at its own time.
    """
    at, arrived = ("least(time, arrived)", "arrived") if moment.live else ("time", "time")
    up_to_now = "true" if moment.live else f"time <= {literal(moment.now)}"
    width = max(1, silence // _MICROSECOND)
    rows = database.rows(
        f"""WITH slots AS (
            SELECT agent, {ENVIRONMENT} AS place, instance, intDiv(toUnixTimestamp64Micro({at}), {width}) AS slot,
                min({at}) AS opens, max({at}) AS closes, min({arrived}) AS early, max({arrived}) AS late,
                maxIf((toFloat64({at}), ifNull(stopping, false)), type = 'heartbeat') AS slot_beat
            FROM events
            WHERE {new.sql} AND type IN ('heartbeat', 'agent_run') AND {up_to_now} AND agent IN (
                SELECT agent FROM presence UNION ALL SELECT agent FROM events WHERE {new.sql} AND type = 'heartbeat')
            GROUP BY ALL
        ), cut AS (
            SELECT *, toUnixTimestamp64Micro(opens) - max(toUnixTimestamp64Micro(closes)) OVER (
                PARTITION BY agent, place ORDER BY opens, instance ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) > {width} AS after_silence FROM slots
        )
        SELECT agent, place, stretch, instance, min(opens) AS first, max(closes) AS last,
            min(early) AS first_arrived, max(late) AS last_arrived,
            max(slot_beat).1 AS beat, max(slot_beat).2 AS said_stopping
        FROM (SELECT *, sum(after_silence) OVER (PARTITION BY agent, place ORDER BY opens) AS stretch FROM cut)
        GROUP BY agent, place, stretch, instance ORDER BY agent, place, stretch"""
    )
    for (agent, environment, _), group in groupby(rows, itemgetter("agent", "place", "stretch")):
        parts = list(group)
        yield Stretch(
            (agent, environment),
            min(part["first"] for part in parts),
            max(part["last"] for part in parts),
            min(part["first_arrived"] for part in parts),
            max(part["last_arrived"] for part in parts),
            {part["instance"]: (part["beat"], part["said_stopping"]) for part in parts if part["beat"]},
        )
