"""`tygel serve`."""

from typing import Annotated

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_LISTEN, DataFolder, PolicyFile


def serve(
    policy: PolicyFile = None,
    data: DataFolder = DEFAULT_DATA,
    listen: Annotated[str, typer.Option(envvar="TYGEL_LISTEN", metavar="HOST:PORT")] = DEFAULT_LISTEN,
    demo: Annotated[bool, typer.Option("--demo", help="Feed it a simulated fleet.")] = False,
) -> None:
    """Run the monitor."""
    from tygel.serve.run import run

    host, _, port = listen.rpartition(":")
    run(policy, data, host.strip("[]"), int(port), demo)
