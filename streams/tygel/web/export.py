"""`GET /v1/export`."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, BaseModel, Field

from tygel.store.export import export_page
from tygel.web.access import needs
from tygel.web.services import Monitor

router = APIRouter(tags=["events"])


class Range(BaseModel, extra="forbid"):
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,19}-[0-9]{1,19}$")] = "0-0"


class Export(BaseModel):
    events: int
    lines: Annotated[str, Field(description="JSON Lines, as `POST /v1/events` and `tygel replay` take them.")]
    next_cursor: str | None


@router.get("/v1/export", dependencies=[needs("read", whole_fleet=True)])
def get_export(services: Monitor, asked: Annotated[Range, Query()]) -> Export:
    """The stored events with `since <= time < until`, a page at a time."""
    writer, seq = map(int, asked.cursor.split("-"))
    page = export_page(services.database, asked.since, asked.until, (writer, seq))
    return Export(
        events=len(page.lines),
        lines="".join(line + "\n" for line in page.lines),
        next_cursor="{}-{}".format(*page.last) if page.last else None,
    )
