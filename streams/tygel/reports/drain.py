"""The runs that were in flight when a revocation was decided. They began at the old level."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from tygel.autonomy.trigger import Trigger
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.record import runs_of
from tygel.store.sql import literal

MOST_LISTED = 1_000


class InFlight(BaseModel):
    run_id: str
    agent: str
    tenant: str
    started: datetime
    state: Literal["uncertain", "draining", "finished"]
    outcome: str


class Drain(BaseModel):
    trigger_id: str
    draining: int = Field(0, description="Runs that have not reported an outcome yet.")
    uncertain: int = Field(
        0, description="Runs that never reported, or reported `unknown`. Their effects are not known."
    )
    finished: int = 0
    runs: list[InFlight] = Field([], description=f"The first {MOST_LISTED:,}: uncertain, then draining, then finished.")


def drain_of(database: Database, policy: Policy, trigger: Trigger, where: str = "true") -> Drain:
    """`where` is a condition on `runs`."""
    if not trigger.caps:
        return Drain(trigger_id=trigger.id)
    revoked = literal(trigger.decided_at)
    rows = database.rows(
        f"""SELECT run_id, agent, tenant, started, outcome, count() OVER (PARTITION BY state) AS in_state,
            multiIf(outcome = 'running', 'draining', outcome = 'unknown', 'uncertain', 'finished') AS state
        FROM runs FINAL
        WHERE {runs_of(trigger.scope, trigger.decided_at - policy.run_timeout)} AND {where}
            AND minute <= {revoked} AND started <= {revoked} AND ifNull(finished_at > {revoked}, true)
        ORDER BY indexOf(['uncertain', 'draining', 'finished'], state), started, run_id LIMIT {MOST_LISTED} BY state"""
    )
    counts = {row["state"]: row["in_state"] for row in rows}
    return Drain(trigger_id=trigger.id, runs=[InFlight(**row) for row in rows[:MOST_LISTED]], **counts)
