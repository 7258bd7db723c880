"""Cuts bytes into one JSON text for each event, without judging them, so that a bad one fails alone."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

from tygel.errors import TygelError
from tygel.events.validate import MAX_EVENT_BYTES

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_BODY_EVENTS = 100_000
SCAN_BYTES = 256 * 1024
_QUOTE, _COMMA = b'",'
_DEPTH_CHANGE = np.zeros(256, np.int8)
_DEPTH_CHANGE[list(b"[{")], _DEPTH_CHANGE[list(b"]}")] = 1, -1
_IS_SYNTAX = bytes(byte in b'",[{]}' for byte in range(256))


class BrokenArray(TygelError):
    """JSON whose events cannot be told apart."""


class TooManyEvents(TygelError):
    """A body with more events than one request or record may hold."""


@dataclass(frozen=True)
class Cut:
    """The texts that end in one chunk of a stream. One that is too large to be an event is cut short."""

    texts: list[bytes]
    # The line on which each begins.
    lines: list[int]


def split_lines(body: bytes) -> list[bytes]:
    """JSON Lines. Blank lines are not events."""
    return _texts_of(cut_lines(_chunks(body)))


def split_json(body: bytes) -> list[bytes]:
    """One event, or an array of them."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    return _texts_of(cut_values(_chunks(body), in_array=True)) if body.startswith(b"[") else [body]


def object_in(text: bytes) -> dict[str, Any] | None:
    """None for what is no JSON object or is too large, which the validator will put into words."""
    try:
        value = from_json(text) if len(text) <= MAX_EVENT_BYTES else None
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def cut_lines(chunks: Iterable[bytes]) -> Iterator[Cut]:
    begun, line = b"", 1
    for chunk in chunks:
        texts = chunk.split(b"\n")
        texts[0] = begun + texts[0]
        begun = _shortened(texts.pop())
        lines = [number for number, text in enumerate(texts, line) if text and not text.isspace()]
        yield Cut(texts if len(lines) == len(texts) else [texts[number - line] for number in lines], lines)
        line += len(texts)
    if begun.strip():
        yield Cut([begun], [line])


def cut_values(chunks: Iterable[bytes], in_array: bool) -> Iterator[Cut]:
    """The elements of one array, or else values that follow each other, however they are laid out."""
    scanner = _Scanner(in_array)
    begun, line, newlines = b"", 1, 0
    opened = closed = False
    for chunk in chunks:
        cut = Cut([], [])
        start = 0
        for end, depth in [*scanner.ends_in(chunk), (len(chunk), None)]:
            part = chunk[start:end]
            start = end
            if not begun:
                spaced, part = part, part.lstrip()
                line += spaced.count(b"\n", 0, len(spaced) - len(part))
            if part and (closed or (depth or 0) < 0):
                yield cut
                raise BrokenArray(f"invalid JSON on line {line}: something follows the closing bracket")
            begun += part
            newlines += part.count(b"\n")
            if depth is None:
                begun = _shortened(begun)
                continue
            text = begun[:-1] if in_array else begun
            # An array's opening bracket ends nothing, and nothing need come before its closing one.
            if not in_array or (opened and (text or depth)):
                cut.texts.append(text)
                cut.lines.append(line)
            opened, closed = True, in_array and depth == 0
            begun, line, newlines = b"", line + newlines, 0
        yield cut
    if begun or (in_array and not closed):
        raise BrokenArray(f"invalid JSON from line {line} on: it ends before its quotes and brackets are closed")


class _Scanner:
    """Follows quotes and brackets a chunk at a time, at the same speed whatever the bytes are."""

    def __init__(self, in_array: bool) -> None:
        self._in_array = in_array
        self._depth = 0
        self._in_text = False
        self._escaping = False

    def ends_in(self, chunk: bytes) -> Iterable[tuple[int, int]]:
        """The position after each mark that ends a value, and the depth there."""
        if self._escaping and chunk:
            chunk = b"_" + chunk[1:]
        chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        positions = np.flatnonzero(np.frombuffer(chunk.translate(_IS_SYNTAX), np.bool_))
        if chunk:
            self._escaping = chunk.endswith(b"\\")
        if not positions.size:
            return ()
        marks = np.frombuffer(chunk, np.uint8)[positions]
        in_text = np.logical_xor.accumulate(marks == _QUOTE) ^ self._in_text
        changes = _DEPTH_CHANGE[marks] * ~in_text
        depths = np.cumsum(changes) + self._depth
        self._in_text, self._depth = bool(in_text[-1]), int(depths[-1])
        ends = (changes < 0) & (depths <= 0)
        if self._in_array:
            ends |= (depths == 1) & ((changes > 0) | ((marks == _COMMA) & ~in_text))
        return zip((positions[ends] + 1).tolist(), depths[ends].tolist(), strict=True)


def _shortened(text: bytes) -> bytes:
    """Still too large afterwards, if it was."""
    return text[: 2 * MAX_EVENT_BYTES]


def _chunks(body: bytes) -> Iterator[bytes]:
    body = body.removeprefix(codecs.BOM_UTF8)
    return (body[start : start + SCAN_BYTES] for start in range(0, len(body), SCAN_BYTES))


def _texts_of(cuts: Iterable[Cut]) -> list[bytes]:
    texts: list[bytes] = []
    for cut in cuts:
        texts += cut.texts
        if len(texts) > MAX_BODY_EVENTS:
            raise TooManyEvents(f"there are more events than the limit of {MAX_BODY_EVENTS:,}")
    return texts
