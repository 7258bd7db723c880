"""The stretch of time that a page shows, and the rates within it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from tygel.clock import EPOCH, from_seconds
from tygel.store.counts import BUCKET_SECONDS
from tygel.store.database import Database, Row
from tygel.store.metrics import METRICS
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import literal

PeriodName = Literal["1h", "6h", "24h", "7d", "30d"]
# Each period's length, and the step of its charts.
PERIODS: dict[PeriodName, tuple[timedelta, timedelta]] = {
    "1h": (timedelta(hours=1), timedelta(seconds=BUCKET_SECONDS)),
    "6h": (timedelta(hours=6), timedelta(minutes=10)),
    "24h": (timedelta(days=1), timedelta(minutes=30)),
    "7d": (timedelta(days=7), timedelta(hours=3)),
    "30d": (timedelta(days=30), timedelta(hours=12)),
}
_UNASKED: tuple[PeriodName, ...] = ("1h", "6h", "24h")


@dataclass(frozen=True)
class Period:
    name: PeriodName
    start: datetime
    end: datetime
    step: timedelta
    # Whether it ends at the newest run, because up to the present there would be none.
    past: bool

    @property
    def sql(self) -> str:
        """A condition on `counts`."""
        return f"bucket >= {int(self.start.timestamp())} AND bucket <= {int(self.end.timestamp())}"


def period_of(database: Database, where: str, name: PeriodName | None, now: datetime) -> Period:
    """For the cells of `counts` that match `where`. With no name: the shortest that holds them all, up to a day."""
    [seen] = database.rows(
        f"""SELECT toUnixTimestamp(minOrNull(bucket)) AS first, toUnixTimestamp(maxOrNull(bucket)) AS last
        FROM counts WHERE {where} AND runs > 0 AND bucket <= {literal(now)}"""
    )
    first, last = (from_seconds(seen[edge]) if seen[edge] is not None else now for edge in ("first", "last"))
    past = now - last > PERIODS[name or _UNASKED[-1]][0]
    end = last + timedelta(seconds=BUCKET_SECONDS - 1) if past else now
    name = name or next((short for short in _UNASKED if end - first <= 1.2 * PERIODS[short][0]), _UNASKED[-1])
    length, step = PERIODS[name]
    return Period(name, max(EPOCH, end - length - (end - length - EPOCH) % step), end, step, past)


def rates_over(
    database: Database, period: Period, where: str, metrics: Collection[str], by: Sequence[str] = ()
) -> dict[tuple[str, ...], list[Row]]:
    """For each value of the configuration keys `by`, its steps: `time`, `n_runs`, and `k_<metric>` of `n_<metric>`."""
    columns = {"n_runs": "runs"}
    for name in metrics:
        columns |= {f"k_{name}": f"{name}_k", f"n_{name}": "runs" if METRICS[name].n == "true" else f"{name}_n"}
    seconds = int(period.step.total_seconds())
    named = f"JOIN ({CONFIGURATIONS.members()}) AS named USING configuration_id" if by else ""
    found = defaultdict(list)
    for row in database.rows(
        f"""SELECT {", ".join((*by, "step", *(f"sum({column}) AS {name}" for name, column in columns.items())))}
        FROM (
            SELECT *, intDiv(toUnixTimestamp(bucket), {seconds}) * {seconds} AS step
            FROM counts FINAL WHERE {period.sql} AND {where}
        ) AS cells {named}
        GROUP BY {", ".join((*by, "step"))} HAVING n_runs > 0 ORDER BY step"""
    ):
        found[tuple(row[key] for key in by)].append({**row, "time": from_seconds(row["step"])})
    return found


def sums_of(steps: Iterable[Row]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for step in steps:
        sums.update({name: count for name, count in step.items() if name.startswith(("k_", "n_"))})
    return sums
