"""Reads CSV, whether commas, semicolons, tabs or bars part its cells."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tygel.events.schema import field_kinds
from tygel.intake.files.piece import Piece
from tygel.intake.files.reading import DecimalMark, Reading, UnreadableFile
from tygel.intake.files.tables import header_of, piece_of

MAX_ROW_CHARACTERS = 8 * 1024 * 1024
MAX_TITLE_LINES = 50
_PIECE_CHARACTERS = 4 * 1024 * 1024
_PIECE_CELLS = 1_000_000
_DELIMITERS = ",;\t|"
# A number in which this mark can only stand for decimals.
_SURELY_DECIMAL = r"[{0}](\d{{1,2}}|\d{{4,}})\s*$|(^\s*0?|\d{{4}}|\d[^\d{0}]\d{{3}})[{0}]\d+\s*$"


def find_header(head: bytes, reading: Reading) -> tuple[int, str] | None:
    """The number of lines above the header, and its delimiter. The header is the line that names the most fields."""
    lines = io.StringIO(head.decode(errors="replace"), newline="").readlines()[: MAX_TITLE_LINES + 1]
    named = {
        (above, delimiter): sum(bool(reading.fields_in(cell.strip('"\r\n '))) for cell in line.split(delimiter))
        for above, line in enumerate(lines)
        for delimiter in _DELIMITERS
        if not line.lstrip().startswith(("{", "["))
    }
    best = max(named, key=named.__getitem__, default=None)
    return best if best and named[best] >= 2 else None


def read_delimited(stream: IO[bytes], above: int, delimiter: str, name: str, reading: Reading) -> Iterator[Piece]:
    rows = _Rows(stream, above, delimiter, name)
    header = header_of(rows.columns, f"{name}:{above + 1}", reading)
    while True:
        taken, lines, faults = rows.take()
        if not taken:
            return
        width = len(rows.columns)
        flat = pa.array(list(chain.from_iterable(taken)), pa.string())
        cells = {field: flat[position::width] for field, position in header.positions.items()}
        reading = replace(reading, decimal=reading.decimal or _decimal_mark(cells, delimiter))
        piece = piece_of(name, header, cells, lines, reading)
        piece.faults |= faults
        yield piece


class _Rows:
    def __init__(self, stream: IO[bytes], above: int, delimiter: str, name: str) -> None:
        self._name = name
        self._text = io.TextIOWrapper(stream, "utf-8", newline="")
        self._line = self._read = self._row_began = 0
        lines = self._lines()
        for _ in range(above):
            next(lines)
        csv.field_size_limit(MAX_ROW_CHARACTERS)
        self._reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        self.columns = self._next() or []

    def take(self) -> tuple[list[list[str]], list[int], dict[int, str]]:
        """Rows as wide as the header, their first lines, and what is wrong with some. No rows means the end."""
        rows: list[list[str]] = []
        lines: list[int] = []
        faults: dict[int, str] = {}
        width, enough = len(self.columns), self._read + _PIECE_CHARACTERS
        while not rows or (self._read < enough and len(rows) * width < _PIECE_CELLS):
            line = self._line + 1
            if (row := self._next()) is None:
                break
            if row == self.columns or not "".join(row).strip():
                continue
            if len(row) != width:
                if len(row) < width or "".join(row[width:]).strip():
                    uneven = f"the header has {width:,} cells, and this row {len(row):,}"
                    faults[len(rows)] = "the row has a stray quote" if row is _MISQUOTED else uneven
                row = (row + [""] * width)[:width]
            rows.append(row)
            lines.append(line)
        return rows, lines, faults

    def _next(self) -> list[str] | None:
        line, self._row_began = self._line + 1, self._read
        try:
            return next(self._reader, None)
        except csv.Error:
            if self._line > line:
                raise UnreadableFile(
                    f"{self._name}:{line}: a quote in this row is not closed where it should be"
                ) from None
            return _MISQUOTED

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(MAX_ROW_CHARACTERS + 1):
            self._line += 1
            self._read += len(line)
            if self._read - self._row_began > MAX_ROW_CHARACTERS:
                raise UnreadableFile(
                    f"{self._name}:{self._line}: a row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
                )
            yield line


_MISQUOTED = ['"']


def _decimal_mark(cells: Mapping[str, pa.Array], delimiter: str) -> DecimalMark | None:
    """What the file's own numbers show, if they agree."""
    columns = [column.unique() for field, column in cells.items() if field_kinds()[field] == "number"]

    def any_like(pattern: str) -> bool:
        return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in columns)

    comma = any_like(_SURELY_DECIMAL.format(","))
    # Where commas part the cells, points do not group thousands.
    point = any_like(r"\." if delimiter == "," and not comma else _SURELY_DECIMAL.format("."))
    return None if comma == point else "," if comma else "."
