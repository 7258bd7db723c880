"""`tygel simulate`."""

import math
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, DataFolder, Url
from tygel.clock import wall_clock
from tygel.errors import TygelError

if TYPE_CHECKING:
    from tygel.cli.sinks import Sink
    from tygel.simulate.scenario import Scenario, Stage, Timed

app = typer.Typer()

HOURS = (0.1, 24 * 365)
BATCH = 20_000


@app.command()
def simulate(
    scenario: Annotated[str, typer.Argument(help="Which story to play; --list shows them.")] = "healthy",
    seed: Annotated[int, typer.Option(help="The same seed and --end give the same events.")] = 1,
    hours: Annotated[float | None, typer.Option(help="How long; 6 for most scenarios.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="When it ends (RFC 3339); by default now.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Go on in real time; things go wrong from now.")] = False,
    policy_out: Annotated[Path | None, typer.Option(help="Write the scenario's grants to this policy file.")] = None,
    send: Annotated[bool, typer.Option("--send", help="Send the events to a running Tygel.")] = False,
    kafka: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Send the events to this Kafka.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    list_them: Annotated[bool, typer.Option("--list", help="List the scenarios.")] = False,
) -> None:
    """Print a simulated fleet's events as JSON Lines."""
    from tygel.simulate.scenario import in_real_time
    from tygel.simulate.scenarios import SCENARIOS

    if list_them:
        width = max(map(len, SCENARIOS)) + 2
        print("\n".join(f"{name:{width}}{known.about}" for name, known in SCENARIOS.items()))
        return
    if not (chosen := SCENARIOS.get(scenario.lower().replace("_", "-"))):
        raise TygelError(f"there is no scenario `{scenario}`; choose from {', '.join(SCENARIOS)}")
    timeline = chosen.play(_stage(chosen, chosen.hours if hours is None else hours, end, live, seed))
    if policy_out:
        _write_policy(policy_out, chosen.policy)
    batches = _batches(in_real_time(timeline, 1, threading.Event()) if live else [timeline])
    if send or kafka:
        from tygel.cli.client import Client
        from tygel.cli.sinks import HttpSink, KafkaSink

        _send(batches, KafkaSink(kafka) if kafka else HttpSink(Client(url, data)))
        return
    for lines in batches:
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)
        sys.stdout.buffer.flush()


def _stage(scenario: "Scenario", hours: float, end: str | None, live: bool, seed: int) -> "Stage":
    from tygel.simulate.scenario import Stage

    if not HOURS[0] <= hours <= HOURS[1]:
        raise TygelError(f"--hours should be from {HOURS[0]} to {HOURS[1]}")
    if live and end:
        raise TygelError("--live has no end; leave out --end")
    last, length = int((_time(end) if end else wall_clock()).timestamp()), 3600 * hours
    if live:
        return Stage(last - length, last, math.inf, seed)
    return Stage(last - length, last - (1 - scenario.calm) * length, last, seed)


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        time = None
    if not time or not time.tzinfo or not 1972 <= time.year <= 2099:
        raise TygelError("--end should be a time with its offset, from 1972 to 2099, such as 2027-01-02T10:00:00Z")
    return time


def _write_policy(file: Path, policy: str) -> None:
    """A real policy must not be lost to a mistyped option."""
    text = f"# For a simulated fleet.\n{policy}"
    try:
        if file.is_file() and file.stat().st_size and not file.read_bytes().startswith(text.encode().splitlines()[0]):
            raise TygelError(f"{file} holds something else; remove it, or give --policy-out another file")
        file.write_text(text)
    except OSError as error:
        raise TygelError(f"{file}: {error.strerror}") from None


def _batches(parts: Iterable[Iterable["Timed"]]) -> Iterator[list[bytes]]:
    from tygel.simulate.scenario import line_of

    for part in parts:
        lines = map(line_of, part)
        while batch := list(islice(lines, BATCH)):
            yield batch


def _send(batches: Iterable[list[bytes]], sink: "Sink") -> None:
    sent = 0
    with closing(sink):
        for lines in batches:
            if rejected := sink.send(lines):
                raise TygelError(f"{len(rejected):,} events were rejected; the first: {rejected[0].reason}")
            sent += len(lines)
    print(f"{sent:,} simulated events accepted.")
