"""What the commands that read events share: the options for reading files, and the report on what was left out."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from tygel.intake.files import Piece
    from tygel.intake.files.reading import Reading

MOST_REJECTS_SHOWN = 20
MOST_FIELDS_SHOWN = 20
_WRONG_JSON_TYPE = re.compile("should be a valid (number|string|boolean)")


def _option(flag: str, form: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=form, help=meaning)


Files = Annotated[
    list[Path], typer.Argument(help="JSON Lines, a JSON array, CSV or Parquet, gzipped or not. - is standard input.")
]
Columns = Annotated[list[str] | None, _option("--map", "FIELD=COLUMN", "Your column for a field. Repeatable.")]
Constants = Annotated[list[str] | None, _option("--set", "FIELD=VALUE", "For events that lack the field. Repeatable.")]
Values = Annotated[list[str] | None, _option("--value", "FIELD:THEIRS=OURS", "Such as outcome:ok=success. Repeatable.")]
Timezone = Annotated[str | None, _option("--timezone", "ZONE", "Of times without one: UTC, Europe/Stockholm, +01:00.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, _option("--date-order", "dmy|mdy", "How to read 01/02/2027.")]
Decimal = Annotated[Literal[".", ","] | None, _option("--decimal", ".|,", "The decimal mark, as in 1.234 or 1,234.")]
Coerce = Annotated[bool, typer.Option("--coerce", help="In JSON, take Unix times, numeric ids and numbers in quotes.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "Such as cp1252, if not UTF-8 or UTF-16.")]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `_reading_of`, and passes it the result as its first argument."""
    shared = signature(_reading_of).parameters
    parameters = [*list(signature(command).parameters.values())[1:], *shared.values()]

    @wraps(command)
    def run(**options: Any) -> None:
        command(_reading_of(**{name: options.pop(name) for name in shared}), **options)

    # Typer reads both.
    run.__dict__["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _reading_of(
    columns: Columns = None,
    constants: Constants = None,
    values: Values = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    coerce: Coerce = False,
    encoding: Encoding = None,
) -> "Reading":
    from tygel.intake.files.reading import Reading, pairs, translations

    return Reading(
        pairs("--map", columns or (), "FIELD=COLUMN, such as time=created_at"),
        pairs("--set", constants or (), "FIELD=VALUE, such as type=override"),
        translations(values or ()),
        _zone(timezone) if timezone else None,
        date_order,
        decimal,
        coerce,
        _text_encoding(encoding) if encoding else None,
    )


def _zone(name: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        if name.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo
        return ZoneInfo({zone.lower(): zone for zone in available_timezones()}[name.lower()])
    except (ValueError, KeyError):
        raise typer.BadParameter("--timezone takes a name such as UTC or Europe/Stockholm, or an offset") from None


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise typer.BadParameter("--encoding takes a name such as cp1252 or utf-16") from None
    return codecs.lookup(name).name


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    from rich.progress import Progress

    from tygel.cli.show import err

    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        yield bar


def pieces_of(files: Sequence[Path], reading: "Reading", bar: "Progress", doing: str) -> Iterator["Piece"]:
    """Raises `UnreadableFile` before reading any if one is not there, and at the end if all were empty."""
    from tygel.intake.files import read_pieces
    from tygel.intake.files.reading import UnreadableFile

    for file in files:
        if str(file) != "-" and not file.exists():
            raise UnreadableFile(f"{file}: no such file")
    task = bar.add_task(doing, total=sum(file.stat().st_size for file in files if file.is_file()) or None)
    empty = []
    for file in files:
        rows = 0
        for piece in read_pieces(file, reading):
            rows += len(piece.texts)
            yield piece
            bar.advance(task, piece.bytes_read)
        if not rows:
            empty.append(f"{file}: holds no events")
    if len(empty) == len(files):
        raise UnreadableFile("\n".join(empty))
    _warn(empty)
    bar.remove_task(task)


def show_left_out(rejects: Sequence[tuple[str, str]], rejected: int, unknown_fields: Mapping[str, int]) -> None:
    """`rejects` holds the place and the cause of the first few."""
    lines = [f"{place}: {reason}" for place, reason in rejects[:MOST_REJECTS_SHOWN]]
    if rejected > len(lines):
        lines.append(f"... and {rejected - len(lines):,} more rejected")
    if any(_WRONG_JSON_TYPE.search(reason) for _, reason in rejects):
        lines.append("In JSON, --coerce takes numbers in quotes, and numbers where text should be.")
    if unknown_fields:
        commonest = sorted(unknown_fields.items(), key=lambda item: -item[1])[:MOST_FIELDS_SHOWN]
        listed = ", ".join(f"{name} ({times:,})" for name, times in commonest)
        lines.append(f"Unknown fields, not stored: {listed}. --map FIELD=COLUMN takes one in.")
    _warn(lines)


def _warn(lines: Iterable[str]) -> None:
    from tygel.cli.show import err, plain

    for line in lines:
        err.print(plain(line))
