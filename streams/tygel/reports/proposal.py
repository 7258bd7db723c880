"""Proposes a policy from the traffic that has been seen: what may run, and how badly it may do."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from tygel.autonomy.book import Book
from tygel.autonomy.levels import Level, lowest
from tygel.autonomy.scope import FrozenScope
from tygel.errors import TygelError
from tygel.events.types import UNKNOWN, VERSION_KEYS
from tygel.policy.flow import flow
from tygel.policy.presence import DEFAULT_SILENCE
from tygel.reports.configurations import Configuration
from tygel.reports.limits import LEFT_OUT, limits_for
from tygel.reports.states import MIN_RUNS
from tygel.store.database import Database
from tygel.store.registry import OVERFLOW

# An agent with more sets of versions than this is granted on those that change least.
MOST_GRANTS_PER_AGENT = 20
# An agent is blind when it has missed this many heartbeats.
MISSED_HEARTBEATS = 3
_REVOKING = ("failure",)


class NoTraffic(TygelError):
    """There is nothing to propose a policy from."""


def propose(
    database: Database,
    book: Book,
    seen: Sequence[Configuration],
    level: Level | None = None,
    pinned: Sequence[str] = VERSION_KEYS,
) -> str:
    """A policy file's text. `level` goes to configurations that are sound; the others keep the level that they have."""
    ran = sorted((row for row in seen if row.runs and row.agent != OVERFLOW), key=attrgetter("agent", "environment"))
    if not ran:
        raise NoTraffic("no run has been seen, so there is nothing to propose a policy from")
    first, last = min(row.first_seen for row in ran), max(row.last_seen for row in ran)
    lines = [
        f"# Proposed from {sum(row.runs for row in ran):,} runs, {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC.",
        "# It rests on traffic alone, so read it before use. The default rules apply as well.",
        "",
        "# A run under any other versions is a revision. A caller of the gate must state those that its grant does.",
        "grants:",
    ]
    for _, group in groupby(ran, attrgetter("agent", "environment")):
        lines += _grants(list(group), level, pinned)
    lines += ["", "# A limit is at least twice the usual rate, and clear of the worst spell that was not revoked."]
    lines += ["rules:", *_limits(database, book), *_blindness(database)]
    return "\n".join(lines) + "\n"


def _grants(rows: list[Configuration], level: Level | None, pinned: Sequence[str]) -> Iterator[str]:
    variety = {key: {getattr(row, key) for row in rows} for key in VERSION_KEYS if key in pinned}
    keys = [key for key, values in variety.items() if values != {UNKNOWN} and OVERFLOW not in values]
    while len({tuple(getattr(row, key) for key in keys) for row in rows}) > MOST_GRANTS_PER_AGENT:
        keys.remove(max(keys, key=lambda key: len(variety[key])))
    alike: defaultdict[FrozenScope, list[Configuration]] = defaultdict(list)
    for row in rows:
        alike[tuple((key, getattr(row, key)) for key in ("agent", "environment", *keys))].append(row)
    for scope, members in alike.items():
        doubts = sorted({doubt for row in members if (doubt := _doubt(row))})
        granted = lowest(_level_for(row, level) for row in members)
        remarks = ", ".join([f"{sum(row.runs for row in members):,} runs", *doubts])
        yield f"  - {flow({**dict(scope), 'level': granted})}  # {remarks}"


def _doubt(row: Configuration) -> str | None:
    if row.state == "idle":
        return "insufficient_evidence" if row.runs < MIN_RUNS else None
    return None if row.state == "healthy" else row.state


def _level_for(row: Configuration, wanted: Level | None) -> Level:
    # As a grant, a canary would lose its stop conditions.
    present: Level = "approval_every_action" if row.level == "capped_canary" else row.level
    return lowest([present, wanted or present]) if _doubt(row) else wanted or present


def _limits(database: Database, book: Book) -> Iterator[str]:
    for (metric, rate), agents in sorted(limits_for(database, book).items()):
        rule: dict[str, object] = {"name": f"{metric}-limit-{rate * 100:g}", "kind": "limit", "metric": metric}
        rule |= {"max_rate": rate, "match": {"agent": sorted(agents)}}
        if metric in _REVOKING:
            rule |= {"exclude": {"error_class": LEFT_OUT}, "revoke_to": "approval_every_action"}
        yield f"  - {flow(rule)}"


def _blindness(database: Database) -> Iterator[str]:
    """The default rule would find an agent with slow heartbeats blind between every two."""
    slow = database.rows(
        f"""SELECT agent, max(seconds) AS longest FROM (
            SELECT agent, arrayReduce('medianExact', arrayPopFront(arrayDifference(
                arraySort(groupUniqArray(toInt64(toUnixTimestamp(time))))))) AS seconds
            FROM events WHERE type = 'heartbeat' GROUP BY agent, environment, instance
        ) GROUP BY agent HAVING {MISSED_HEARTBEATS} * longest > {DEFAULT_SILENCE.total_seconds()} ORDER BY agent"""
    )
    if slow:
        agents = {"agent": [row["agent"] for row in slow]}
        after = timedelta(minutes=math.ceil(MISSED_HEARTBEATS * max(row["longest"] for row in slow) / 60))
        rule = {"name": "blind-slow-heartbeats", "kind": "blindness", "after": after, "match": agents}
        yield f"  - {flow({'name': 'blind', 'exclude': agents})}"
        yield f"  - {flow({**rule, 'revoke_to': 'approval_every_action'})}"
