"""`tygel simulate`."""

import math
import sys
import threading
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tygel.clock import wall_clock
from tygel.errors import TygelError

app = typer.Typer()


@app.command()
def simulate(
    scenario: Annotated[str, typer.Argument(help="Which story to play; --list shows them.")] = "healthy",
    seed: Annotated[int, typer.Option(help="The same seed and --end give the same events.")] = 1,
    hours: Annotated[float | None, typer.Option(min=0.1, max=24 * 365, help="How long; 6 for most scenarios.")] = None,
    end: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%dT%H:%M:%S%z"], metavar="TIME", help="When it ends (RFC 3339); by default now."),
    ] = None,
    policy_out: Annotated[Path | None, typer.Option(help="Write the scenario's policy to this file.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Then go on in real time, until stopped.")] = False,
    list_them: Annotated[bool, typer.Option("--list", help="List the scenarios.")] = False,
) -> None:
    """Print a simulated fleet's events as JSON Lines."""
    from tygel.simulate.scenario import Stage, in_real_time, line_of
    from tygel.simulate.scenarios import SCENARIOS

    if list_them:
        print("\n".join(f"{name:20}{known.about}" for name, known in SCENARIOS.items()))
        return
    if not (chosen := SCENARIOS.get(scenario.replace("_", "-"))):
        raise TygelError(f"there is no scenario `{scenario}`; choose from {', '.join(SCENARIOS)}")
    if follow and end:
        raise TygelError("--follow has no end; leave out --end")
    last, length = int((end or wall_clock()).timestamp()), 3600 * (hours or chosen.hours)
    if last < length:
        raise TygelError("the scenario would start before 1970; give a later --end")
    if policy_out:
        try:
            policy_out.write_text(chosen.policy)
        except OSError as error:
            raise TygelError(f"{policy_out}: {error.strerror}") from None
    timeline = chosen.play(Stage(last - length, last - (1 - chosen.calm) * length, math.inf if follow else last, seed))
    for due in in_real_time(timeline, 1, threading.Event()) if follow else [timeline]:
        sys.stdout.buffer.writelines(line_of(timed) + b"\n" for timed in due)
        sys.stdout.buffer.flush()
