"""Whether each revocation was obeyed, and how long that took."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from tygel.autonomy.book import Book
from tygel.autonomy.levels import Level
from tygel.autonomy.trigger import Trigger
from tygel.reports.control.viewer import Viewer
from tygel.store.database import Database
from tygel.store.sql import literal, one_of


class Obedience(BaseModel):
    trigger_id: str
    rule: str
    scope: dict[str, str]
    revoke_to: Level
    decided_at: datetime
    restored_at: datetime | None
    status: Literal["disobeyed", "obeyed", "not_measured"] = "not_measured"
    seconds_to_obey: float | None = Field(None, description="From the decision to the last forbidden write so far.")
    forbidden_writes: int = Field(0, description="Those that ran, within `control.obey_within` or later.")
    late_writes: int = 0
    stopped: int = Field(0, description="Writes that were denied, and refusals of kind `autonomy`, under the cap.")
    last_forbidden_run_id: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        last = f"the last {self.seconds_to_obey or 0:,.1f} s after the decision"
        writes = f"{self.forbidden_writes:,} forbidden write{'' if self.forbidden_writes == 1 else 's'} ran"
        if self.status != "not_measured":
            return f"{writes}, {last}" if self.forbidden_writes else "the agent went on, and no forbidden write ran"
        if self.forbidden_writes:
            return f"{writes}, but too little was reported to say whether the cap was then obeyed"
        return "no action or autonomy refusal was reported under this cap"


def revocations(database: Database, book: Book, viewer: Viewer, since: datetime, until: datetime) -> list[Obedience]:
    """The caps that stood at some time in the period."""
    stood = (t for t in list(book.triggers.values()) if t.decided_at <= until and (t.closed_at or since) >= since)
    return obedience_to(database, viewer, stood)


def obedience_to(database: Database, viewer: Viewer, triggers: Iterable[Trigger]) -> list[Obedience]:
    """From the viewer's own actions only. The disobeyed come first, and then the newest."""
    caps = sorted((t for t in triggers if t.caps and viewer.sees(t)), key=lambda t: t.decided_at, reverse=True)
    if not caps:
        return []
    agents, tenants = (literal(["*"] if names is None else sorted(names)) for names in (viewer.agents, viewer.tenants))
    rows = database.rows(
        f"""SELECT * FROM control_conduct(since = toDateTime({literal(caps[-1].decided_at)}),
            agents = {agents}, tenants = {tenants})
        WHERE {one_of("trigger_id", (cap.id for cap in caps))}"""
    )
    conduct = {row.pop("trigger_id"): row for row in rows}
    return sorted((_obedience(cap, conduct.get(cap.id, {})) for cap in caps), key=lambda o: o.status != "disobeyed")


def _obedience(cap: Trigger, conduct: dict[str, object]) -> Obedience:
    last = conduct.get("last_forbidden_write")
    seconds = (last - cap.decided_at).total_seconds() if isinstance(last, datetime) else 0
    return Obedience.model_validate(
        {
            **vars(cap),
            **conduct,
            "status": (status := conduct.get("status", "not_measured")),
            "trigger_id": cap.id,
            "restored_at": cap.closed_at,
            "seconds_to_obey": None if status == "not_measured" else seconds,
        }
    )
