"""`tygel policy`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tygel.autonomy.levels import Level
from tygel.cli.files import with_reading_options
from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, DataFolder, PolicyFile, Url

if TYPE_CHECKING:
    from tygel.intake.files.reading import Reading

app = typer.Typer(help="Check or propose a policy.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The policy file. Without it, the default rules.")] = None,
    policy: PolicyFile = None,
    every_rule: Annotated[bool, typer.Option("--all", help="List the default rules too.")] = False,
) -> None:
    """Load a policy, and show what it puts in force."""
    from tygel.cli.show import err, plain, say
    from tygel.cli.show_policy import show_policy, warnings_on
    from tygel.policy.load import load_policy

    file = file or policy
    loaded = load_policy(file)
    show_policy(loaded, every_rule or not file)
    say(f"{file} is valid." if file else "No file was given, so these are the defaults.")
    for warning in warnings_on(loaded):
        err.print(plain(f"warning: {warning}", "yellow"))


@app.command()
@with_reading_options
def init(
    reading: "Reading",
    files: Annotated[list[Path] | None, typer.Argument(help="Event files. Without any, ask a running server.")] = None,
    level: Annotated[
        Level | None, typer.Option(help="Grant this to what is sound. Without it, each keeps the level that it has.")
    ] = None,
    pin: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Grant on this version only, such as model_version. Repeatable."),
    ] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
) -> None:
    """Propose grants and limits from observed traffic."""
    from tygel.events.types import VERSION_KEYS

    pinned = [f"{key.removesuffix('_version')}_version" for keys in pin or VERSION_KEYS for key in keys.split(",")]
    if not set(pinned) <= set(VERSION_KEYS):
        raise typer.BadParameter(f"--pin takes {', '.join(VERSION_KEYS)}")
    if not files:
        from tygel.cli.client import Client

        asked = {"pin": pinned, **({"level": level} if level else {})}
        print(Client(url, data).call("GET", "/v1/policy/proposal", params=asked)["policy"], end="")
        return

    from tygel.cli.backtest import backtest
    from tygel.cli.show import err
    from tygel.reports.proposal import propose

    with backtest(files, None, reading) as done:
        print(propose(done.database, done.book, done.result.configurations, level, pinned), end="")
    if count := len(done.result.triggers):
        err.print(f"The default rules fire on this traffic (triggers: {count:,}); `tygel replay` shows where.")
