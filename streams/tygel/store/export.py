"""Writes stored events back as the JSON Lines that they could have been sent as."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

from tygel.events.schema import FieldKind, field_kinds, json_schema
from tygel.events.types import EVENT_TYPES
from tygel.store.database import Database
from tygel.store.sql import all_of, literal, one_of

PAGE = 20_000

Place = tuple[int, int]
"""A row of `events`, by `writer` and `seq`."""


@dataclass(frozen=True)
class Exported:
    lines: list[str]
    # Where to go on from, unless these were the last.
    last: Place | None


def export_page(database: Database, since: datetime | None, until: datetime | None, after: Place = (0, 0)) -> Exported:
    """Events with `since <= time < until`, in the order that they were stored in, repeats included."""
    where = [
        one_of("type", EVENT_TYPES),
        f"writer > {after[0]} OR writer = {after[0]} AND seq > {after[1]}",
        *(f"time {sign} {literal(moment)}" for sign, moment in ((">=", since), ("<", until)) if moment),
    ]
    page = database.table(
        f"""SELECT writer, seq, {_line()} AS line
        FROM (SELECT * FROM events WHERE {all_of(where)} ORDER BY writer, seq LIMIT {PAGE})
        SETTINGS output_format_json_escape_forward_slashes = 0"""
    )
    last = (page["writer"][-1].as_py(), page["seq"][-1].as_py()) if page.num_rows == PAGE else None
    return Exported(page["line"].to_pylist(), last)


@cache
def _line() -> str:
    members = ", ".join(_member(name, kind) for name, kind in field_kinds().items())
    return f"concat('{{', arrayStringConcat(arrayFilter(member -> member != '', [{members}]), ','), '}}')"


def _member(name: str, kind: FieldKind) -> str:
    """Empty for a field that was left out. A list that is required stays even when it is empty."""
    column = f"`{name}`"
    value = f"formatDateTime({column}, '%Y-%m-%dT%H:%i:%S.%fZ')" if kind == "time" else column
    sent = f"notEmpty({column})" if kind in ("text", "list") else f"isNotNull({column})"
    if kind == "list":
        sent += " OR " + one_of("type", [type for type in EVENT_TYPES if name in json_schema(type)["required"]])
    return f"if({sent}, concat('\"{name}\":', toJSONString(assumeNotNull({value}))), '')"
