"""Reads JSON Lines, a JSON array, or objects that follow each other."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import IO, Any

from pydantic_core import to_json

from tygel.events.schema import field_kinds
from tygel.intake import cloudevents
from tygel.intake.files.cells import choices_of, value_of
from tygel.intake.files.piece import Piece
from tygel.intake.files.reading import Ambiguous, Reading, UnreadableFile
from tygel.intake.framing import cut_lines, cut_values, object_in

PIECE_BYTES = 8 * 1024 * 1024
# Scanning takes many times its chunk in memory, and a chunk of tiny lines holds millions of them.
_CHUNK_BYTES = 1024 * 1024
_PIECE_EVENTS = 100_000
# Above JSON Lines such a line is rejected alone. Above a value of many lines, it would make nonsense of them all.
_TEXT_ABOVE_JSON = re.compile(rb"\s*+(?:[^\s\[{][^\n]*+\n\s*+){1,50}+(?:\[|\{\s*\n)")
# As APIs and ClickHouse's `FORMAT JSON` wrap their rows.
_WRAPPED = re.compile(rb'\s*\{\s*(?:"meta"[^\]]*\]\s*,\s*)?"(events|data|rows|records|results|runs)"\s*:\s*\[\s*\{')

Uses = list[tuple[str, type | None]]
"""The fields that a key holds, each with the type of value that it takes as it is."""


def read_objects(stream: IO[bytes], head: bytes, name: str, reading: Reading) -> Iterator[Piece]:
    """`head` is how the stream begins."""
    chunks: Iterator[bytes] = iter(partial(stream.read, _CHUNK_BYTES), b"")
    if b"\n" not in head.strip() and b"\r" in head.strip():
        head, chunks = head.replace(b"\r", b"\n"), (chunk.replace(b"\r", b"\n") for chunk in chunks)
    if above := _TEXT_ABOVE_JSON.match(head):
        line = above[0].count(b"\n") + 1
        raise UnreadableFile(f"{name}: the JSON begins on line {line}; remove the text above it")
    if b"\n{" not in head.strip() and (wrapped := _WRAPPED.match(head)):
        key = wrapped[1].decode()
        raise UnreadableFile(f"{name}: the events are inside `{key}`; give that array alone, as `jq .{key}` prints it")
    first, _, rest = (part.strip() for part in head.lstrip().partition(b"\n"))
    if first.startswith(b"[") and not (first.endswith(b"]") and rest):
        cuts = cut_values(chunks, in_array=True)
    elif first.startswith(b"{") and not first.endswith(b"}") and rest.startswith(b'"'):
        cuts = cut_values(chunks, in_array=False)
    else:
        cuts = cut_lines(chunks)
    texts: list[bytes] = []
    lines: list[int] = []
    for number, cut in enumerate(cuts, 1):
        texts += cut.texts
        lines += cut.lines
        if number % (PIECE_BYTES // _CHUNK_BYTES) == 0 or len(texts) >= _PIECE_EVENTS:
            yield _piece(name, texts, lines, reading)
            texts, lines = [], []
    yield _piece(name, texts, lines, reading)


def _piece(name: str, texts: list[bytes], lines: list[int], reading: Reading) -> Piece:
    respell = partial(_respelled, reading=reading, uses_of=lru_cache(1024)(partial(_uses_of, reading=reading)))
    if not reading.changes_events:
        return Piece(name, texts, lines, respell=respell)
    piece = Piece(name, texts, lines)
    for index, text in enumerate(texts):
        try:
            texts[index] = respell(text)
        except (Ambiguous, cloudevents.BadCloudEvent) as cause:
            piece.faults[index] = str(cause)
    return piece


def _uses_of(key: str, reading: Reading) -> Uses:
    def type_kept(field: str) -> type | None:
        kind = field_kinds()[field]
        if kind == "text" and not (reading.changes_events or choices_of(field)):
            return str
        return float if kind == "number" else None

    return [(field, type_kept(field)) for field in reading.fields_in(key)]


def _respelled(text: bytes, reading: Reading, uses_of: Callable[[str], Uses]) -> bytes:
    # Files that were joined have a byte-order mark where each began.
    text = text.removeprefix(codecs.BOM_UTF8)
    if (sent := object_in(cloudevents.unwrapped(text) or text)) is None:
        return text
    if reading.columns:
        sent |= _nested(sent, reading.columns)
    event: dict[str, object] = {}
    for key, value in sent.items():
        uses = uses_of(key)
        for field, kept in uses:
            event[field] = value if type(value) is kept else _value(field, value, reading)
        if not uses and key not in field_kinds():
            # The name is kept so that it is counted.
            event[key] = None
    for field, constant in reading.constants.items():
        if event.get(field) is None:
            event[field] = value_of(field, constant, reading)
    return to_json(event)


def _nested(sent: dict[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """The values that `--map` names by a path, such as `usage.tokens`."""
    found = {}
    for path in columns.values():
        if "." in path and path not in sent:
            value: Any = sent
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            found[path] = value
    return found


def _value(field: str, value: object, reading: Reading) -> object:
    """Without a flag, a value keeps its JSON type, so that a file is judged as a request would be."""
    kind = field_kinds()[field]
    if isinstance(value, str):
        respelled = reading.changes_events or kind == "time" or choices_of(field)
        return value_of(field, value, reading) if respelled else value
    if isinstance(value, int | float) and kind != "number":
        if reading.changes_events:
            return value_of(field, to_json(value).decode(), reading)
        if kind == "time" and not isinstance(value, bool):
            raise Ambiguous(f"{field}: should be an RFC 3339 time; --coerce reads a number as Unix time")
    return value
