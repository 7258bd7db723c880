"""`tygel export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, DataFolder, Url
from tygel.clock import rfc3339, wall_clock
from tygel.errors import TygelError
from tygel.figures import counted

app = typer.Typer()

_WHEN = "a time such as 2027-01-02T10:00:00Z, a date in UTC, or an age such as 24h"


@app.command()
def export(
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=f"The first event time: {_WHEN}.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The first event time to leave out.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write, not standard output.")
    ] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
) -> None:
    """Write a running Tygel's events as JSON Lines. Replay and send read them back."""
    from tygel.cli.client import Client
    from tygel.cli.show import err

    bounds = {name: _moment(name, text) for name, text in (("since", since), ("until", until)) if text}
    if len(bounds) == 2 and bounds["since"] >= bounds["until"]:
        raise TygelError("--since should be earlier than --until")
    client, query, events = Client(url, data), {name: rfc3339(moment) for name, moment in bounds.items()}, 0
    with _destination(output) as stream:
        while True:
            page = client.call("GET", "/v1/export", params=query)
            stream.write(page["lines"].encode())
            events += page["events"]
            if not page["next_cursor"]:
                break
            query["cursor"] = page["next_cursor"]
    err.print(f"Exported {counted(events, 'event')}.")


def _moment(option: str, text: str) -> datetime:
    from tygel.policy.values import parse_duration

    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        return wall_clock() - parse_duration(text)
    raise TygelError(f"--{option} should be {_WHEN}")


@contextmanager
def _destination(file: Path | None) -> Iterator[BinaryIO]:
    """A file takes its name only when it is whole, so that half an export is never replayed as all of it."""
    if not file or str(file) == "-":
        yield sys.stdout.buffer
        return
    if file.exists() and not file.is_file():
        raise TygelError(f"{file} is not a plain file; leave --output out to write to standard output")
    draft = file.with_name(f"{file.name}.partial")
    try:
        with draft.open("wb") as stream:
            yield stream
        draft.replace(file)
    except OSError as error:
        raise TygelError(f"{file}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
