"""Reads event files in pieces, so that size does not matter."""

import codecs
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tygel.errors import TygelError

PIECE_BYTES = 8 * 1024 * 1024


class UnreadableFile(TygelError):
    """A file that cannot be read as events at all."""


@dataclass(frozen=True)
class Piece:
    """Some of a file's events as JSON texts, not yet validated."""

    file: str
    texts: list[bytes]
    # Each text's line in the file.
    lines: Sequence[int]
    bytes_read: int

    def place(self, index: int) -> str:
        return f"{self.file}:{self.lines[index]}"


def read_pieces(file: Path) -> Iterator[Piece]:
    """`-` is standard input."""
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            line = 1
            while lines := stream.readlines(PIECE_BYTES):
                lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
                numbers = [number for number, text in enumerate(lines, line) if text.strip()]
                yield Piece(str(file), [lines[number - line] for number in numbers], numbers, sum(map(len, lines)))
                line += len(lines)
    except OSError as error:
        raise UnreadableFile(f"{file}: {error.strerror}") from None
