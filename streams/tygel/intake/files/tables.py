"""Turns a table's rows into JSON texts, a column at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from tygel.events.fields import RFC3339
from tygel.events.schema import field_kinds
from tygel.intake.files.cells import NULL_TEXTS, choices_of, value_of
from tygel.intake.files.piece import Piece
from tygel.intake.files.reading import Ambiguous, Reading, UnreadableFile

MAX_COLUMNS = 2_000
# Cells like these go into the JSON as they are. The others are read one by one.
_PLAIN_TEXT = r'^[!#-\[\]-~]([^"\\\x00-\x1f]*[!#-\[\]-~])?$'
_PLAIN_WHOLE = r"^(0|[1-9][0-9]*)$"
_PLAIN_DECIMAL = r"^(0|[1-9][0-9]*)(\.[0-9]+)?$"
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Header:
    # For a field, the position of its column.
    positions: dict[str, int]
    unknown: list[str]
    constants: Mapping[str, str]


def header_of(columns: Sequence[str], place: str, reading: Reading) -> Header:
    if len(columns) > MAX_COLUMNS:
        raise UnreadableFile(f"{place}: there are more columns than the limit of {MAX_COLUMNS:,}")
    positions: dict[str, int] = {}
    for position, column in enumerate(columns):
        for field in reading.fields_in(column):
            if positions.setdefault(field, position) != position:
                raise UnreadableFile(f"{place}: two columns would be the field `{field}`; rename one")
    if absent := [column for field, column in reading.columns.items() if field not in positions]:
        raise UnreadableFile(f"{place}: --map names the column `{absent[0]}`, and there is none")
    # Only a run has an outcome.
    constants = {**({"type": "agent_run"} if "outcome" in positions else {}), **reading.constants}
    for field, example in (("time", "--map time=COLUMN"), ("type", "--map type=COLUMN or --set type=override")):
        if field not in positions and field not in constants:
            raise UnreadableFile(f"{place}: no column is named `{field}`; use {example}")
    if "type" in positions and "type" not in reading.constants:
        constants.pop("type", None)
    unknown = [column.strip()[:_LONGEST_NAME] for column in columns if column.strip() and not reading.fields_in(column)]
    return Header(positions, unknown, constants)


def piece_of(name: str, header: Header, cells: Mapping[str, pa.Array], lines: Sequence[int], reading: Reading) -> Piece:
    """`cells` holds each field's column as text."""
    faults: dict[int, str] = {}
    members = {field: _members(field, column, reading, faults) for field, column in cells.items()}
    for field, constant in header.constants.items():
        member = _member(field, constant, replace(reading, decimal="."))
        members[field] = pc.fill_null(members.get(field, pa.nulls(len(lines), pa.string())), member)
    # Each member begins with a comma, which the first one loses.
    joined = pc.binary_join_element_wise(*members.values(), "}", "", null_handling="replace").cast(pa.binary())
    texts = pc.binary_replace_slice(joined, 0, 1, "{").to_pylist()
    return Piece(name, texts, lines, 0, faults, Counter(dict.fromkeys(header.unknown, len(lines))))


def _members(field: str, column: pa.Array, reading: Reading, faults: dict[int, str]) -> pa.Array:
    """`,"field":value` for each row, or null. Each distinct cell is read once."""
    encoded = column.dictionary_encode()
    distinct = encoded.dictionary
    quote = "" if field_kinds()[field] == "number" else '"'
    members = pc.binary_join_element_wise(f',"{field}":{quote}', distinct, quote, "")
    odd = pc.invert(_plain(field, distinct, reading))
    read: list[str | None] = []
    causes: dict[str, str] = {}
    for text in distinct.filter(odd).to_pylist():
        try:
            read.append(_member(field, text, reading))
        except Ambiguous as cause:
            read.append(None)
            causes[text] = str(cause)
    if causes:
        for index, text in enumerate(column.to_pylist()):
            if text in causes:
                faults.setdefault(index, causes[text])
    return pc.replace_with_mask(members, odd, pa.array(read, pa.string())).take(encoded.indices)


def _member(field: str, text: str, reading: Reading) -> str | None:
    value = value_of(field, text, reading)
    return None if value is None else f',"{field}":{to_json(value).decode()}'


def _plain(field: str, cells: pa.Array, reading: Reading) -> pa.Array:
    patterns = {
        "text": _PLAIN_TEXT,
        "time": RFC3339,
        "number": _PLAIN_DECIMAL if reading.decimal == "." else _PLAIN_WHOLE,
    }
    pattern = patterns.get(field_kinds()[field])
    if not pattern or field in reading.values or choices_of(field):
        return pa.repeat(False, len(cells))
    return pc.and_not(pc.match_substring_regex(cells, pattern), pc.is_in(cells, pa.array(NULL_TEXTS)))
