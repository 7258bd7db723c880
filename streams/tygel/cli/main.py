"""The command's entry point."""

import sys
from typing import Annotated

import typer

from tygel.cli import explain, export, grafana, ladder, policy, replay, send, serve, simulate, status
from tygel.errors import TygelError

app = typer.Typer(
    help="Watches AI agents in production and revokes their autonomy when the evidence says so.",
    no_args_is_help=True,
    add_completion=False,
    # Plain help starts faster, and plain tracebacks show no variables, which could hold secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (serve.serve, replay.replay, status.status):
    app.command()(command)
for module in (send, simulate, explain, export, ladder):
    app.add_typer(module.app)
app.add_typer(policy.app, name="policy")
app.add_typer(grafana.app, name="grafana")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tygel {version('tygel')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="tygel")
    except TygelError as error:
        from tygel.cli.show import err, plain

        for line in str(error).splitlines():
            err.print(plain(f"tygel: {line}"))
        sys.exit(1)
