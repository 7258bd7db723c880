"""Opens a file, and tells its format from how it begins."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from tygel.intake.files.objects import read_objects
from tygel.intake.files.piece import Piece
from tygel.intake.files.reading import Reading, UnreadableFile
from tygel.intake.framing import BrokenArray

HEAD_BYTES = 256 * 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def read_pieces(file: Path, reading: Reading | None = None) -> Iterator[Piece]:
    """`-` is standard input. Memory stays bounded, whatever the file's size. Raises `UnreadableFile`."""
    reading = reading or Reading()
    try:
        with ExitStack() as opened:
            raw = sys.stdin.buffer if str(file) == "-" else opened.enter_context(file.open("rb"))
            position = 0
            for piece in _pieces(raw, file, reading, opened):
                reached = max(position, raw.tell()) if raw.seekable() else 0
                piece.bytes_read, position = reached - position, reached
                yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UnreadableFile(f"{file}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise UnreadableFile(f"{file}: {error.strerror}") from None
    except UnicodeError:
        encoding = reading.encoding or "UTF-8"
        raise UnreadableFile(
            f"{file}: not {encoding} text; name its encoding with --encoding, such as cp1252"
        ) from None
    except BrokenArray as error:
        raise UnreadableFile(f"{file}: {error}") from None


def _pieces(raw: IO[bytes], file: Path, reading: Reading, opened: ExitStack) -> Iterator[Piece]:
    stream: Any = raw
    head = stream.read(HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=_rejoined(head, stream))
        head = stream.read(HEAD_BYTES)
    # The readers of tables are imported here, so that JSON does not wait for them.
    if head.startswith(b"PAR1"):
        from tygel.intake.files.parquet import read_parquet

        if stream is not raw or not raw.seekable():
            raw = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(_rejoined(head, stream), raw)
        return read_parquet(raw, str(file), reading)
    if encoding := reading.encoding or ("utf-16" if head.startswith(_UTF16_MARKS) else None):
        stream = codecs.EncodedFile(_rejoined(head, stream), "utf-8", encoding)
        head = stream.read(HEAD_BYTES)
    head = head.removeprefix(codecs.BOM_UTF8)
    if not head.lstrip().startswith(b"{"):
        from tygel.intake.files.delimited import find_header, read_delimited

        if not _JSON_SUFFIXES.intersection(file.suffixes) and (header := find_header(head, reading)):
            return read_delimited(_rejoined(head, stream), *header, str(file), reading)
    _check_is_json(head, file)
    return read_objects(_rejoined(head, stream), head, str(file), reading)


def _check_is_json(head: bytes, file: Path) -> None:
    first = head.lstrip().partition(b"\n")[0]
    if b"\n{" not in head and b"\0" in first:
        raise UnreadableFile(
            f"{file}: not JSON, CSV or Parquet in UTF-8; if it is text, name its encoding, such as --encoding utf-16"
        )
    if first[:1] not in (b"", b"{", b"[") and b"\n{" not in head and not _JSON_SUFFIXES.intersection(file.suffixes):
        raise UnreadableFile(
            f"{file}: not JSON, and no line near its top names two fields, as a CSV header would; "
            "name your columns with --map, such as --map time=created_at --map run_id=id"
        )


def _rejoined(head: bytes, rest: IO[bytes]) -> Any:
    return io.BufferedReader(_Rejoined(head, rest))


class _Rejoined(io.RawIOBase):
    """A stream with what was read from it put back. Standard input cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._waiting = memoryview(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        waiting = self._waiting or memoryview(self._rest.read(len(buffer)))
        size = min(len(buffer), len(waiting))
        buffer[:size], self._waiting = waiting[:size], waiting[size:]
        return size
