"""Human control: what waits for a person, how fast people decide, and how long recovery takes."""

from datetime import datetime
from statistics import median
from typing import Literal

from pydantic import BaseModel, Field

from tygel.autonomy.book import Book
from tygel.autonomy.trigger import Trigger
from tygel.clock import EPOCH
from tygel.policy.control import RUBBER_STAMPING
from tygel.policy.model import Policy
from tygel.reports.control.viewer import Viewer, between
from tygel.reports.threats import Threats
from tygel.store.database import Database

MOST_LISTED = 200
_MOST_INCIDENTS = 10_000


class Request(BaseModel):
    # Requests are sorted by their fields, in this order.
    expires_at: datetime
    time: datetime
    run_id: str
    agent: str
    tenant: str
    intent_hash: str
    approver: str


class Decisions(BaseModel):
    decisions: int = 0
    denied: int = 0
    break_glass: int = 0
    timed: int = Field(0, description="Decisions whose time is known. The figures below are of these.")
    hasty: int = Field(0, description="Approvals in less than `control.hasty_below`.")
    median_ms: float | None = None
    p90_ms: float | None = None


class Approver(Decisions):
    approver: str
    pending: int = 0
    rubber_stamping: bool = Field(False, description="A standing alert names this approver.")


class Recovery(BaseModel):
    """Of the incidents that began in the period."""

    incidents: int
    recovered: int
    median_seconds: float | None
    longest_seconds: float | None


class Oversight(BaseModel):
    approvals: Literal["measured", "not_measured"]
    pending_total: int
    pending: list[Request] = Field(description=f"The {MOST_LISTED} that expire first.")
    lapsed: int = Field(description="Requests that expired in the period with no decision.")
    overall: Decisions
    approvers: list[Approver] = Field(description=f"The {MOST_LISTED} busiest.")
    alerts: list[Trigger]
    recovery: Recovery


def oversight(
    database: Database, book: Book, policy: Policy, viewer: Viewer, since: datetime, until: datetime
) -> Oversight:
    period = f"({between(since, until)}) WHERE {viewer.sql()}"
    [asked] = database.rows(
        f"""SELECT countIf(status = 'pending') AS pending, countIf(status = 'lapsed') AS lapsed,
            sumMapIf(map(approver, toUInt64(1)), status = 'pending') AS by_approver,
            groupArraySortedIf({MOST_LISTED})(({", ".join(Request.model_fields)}), status = 'pending') AS first
        FROM v_approval_requests{period}"""
    )
    pending = (dict(zip(Request.model_fields, row.values(), strict=True)) for row in asked["first"])
    decided = _decisions(database, f"v_approval_decisions{period}", policy.control.hasty_below.total_seconds() * 1000)
    overall = decided.pop("", Decisions())
    alerts = [t for t in list(book.standing.values()) if t.evidence.get("check") == RUBBER_STAMPING and viewer.sees(t)]
    named, load = {alert.evidence.get("approver") for alert in alerts}, dict(asked["by_approver"])
    approvers = [
        Approver(
            **vars(decided.get(name, Decisions())),
            approver=name,
            pending=load.get(name, 0),
            rubber_stamping=name in named,
        )
        for name in {*decided, *load}
    ]
    return Oversight(
        approvals="measured" if overall.decisions or asked["pending"] or asked["lapsed"] else "not_measured",
        pending_total=asked["pending"],
        pending=[Request(**row) for row in pending],
        lapsed=asked["lapsed"],
        overall=overall,
        approvers=sorted(approvers, key=lambda a: (-a.decisions - a.pending, a.approver))[:MOST_LISTED],
        alerts=alerts,
        recovery=_recovery(database, viewer, since, until),
    )


def _decisions(database: Database, approvals: str, hasty_ms: float) -> dict[str, Decisions]:
    """By approver, with '' for all of them."""
    rows = database.rows(
        f"""SELECT approver, count() AS decisions, countIf(status = 'denied') AS denied,
            countIf(status = 'approved' AND approvals.break_glass) AS break_glass, count(decision_ms) AS timed,
            countIf(status = 'approved' AND decision_ms < {hasty_ms}) AS hasty,
            quantileExactLow(0.5)(decision_ms) AS median_ms, quantileExactLow(0.9)(decision_ms) AS p90_ms
        FROM (SELECT * FROM {approvals}) AS approvals GROUP BY approver WITH ROLLUP
        ORDER BY decisions DESC, approver LIMIT {MOST_LISTED + 1}"""
    )
    return {row["approver"]: Decisions(**row) for row in rows}


def _recovery(database: Database, viewer: Viewer, since: datetime, until: datetime) -> Recovery:
    """An incident's first report may be older than the period, and then it did not begin in it."""
    every = Threats(database, EPOCH, viewer.sql()).incidents(f"LIMIT {_MOST_INCIDENTS}")
    incidents = [row for row in every if since <= row["began"] <= until]
    recovered = [row for row in incidents if row["recovered"]]
    # One that was first reported with its recovery does not say when it began.
    seconds = [
        (row["recovered"] - row["began"]).total_seconds() for row in recovered if row["recovered"] > row["began"]
    ]
    return Recovery(
        incidents=len(incidents),
        recovered=len(recovered),
        median_seconds=median(seconds) if seconds else None,
        longest_seconds=max(seconds, default=None),
    )
