"""`tygel serve`."""

from pathlib import Path
from typing import Annotated

import typer

from tygel.cli.logs import LogFormat, start_logging
from tygel.cli.options import DEFAULT_DATA, DEFAULT_LISTEN, PolicyFile

Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        envvar="TYGEL_DATA",
        help=f"The embedded store's folder: {DEFAULT_DATA}, or a temporary one for --demo.",
    ),
]
Listen = Annotated[str, typer.Option(envvar="TYGEL_LISTEN", metavar="HOST:PORT", help="Where to answer HTTP.")]
Logs = Annotated[LogFormat, typer.Option(envvar="TYGEL_LOG_FORMAT", help="auto is text on a terminal, else JSON.")]


def serve(
    policy: PolicyFile = None,
    data: Data = None,
    listen: Listen = DEFAULT_LISTEN,
    demo: Annotated[bool, typer.Option("--demo", help="Feed it a simulated fleet.")] = False,
    log_format: Logs = LogFormat.auto,
) -> None:
    """Run the monitor.

    It stores in an embedded ClickHouse unless TYGEL_CLICKHOUSE names a server, and also consumes Kafka if TYGEL_KAFKA
    names a broker.
    """
    from tygel.serve.run import run

    start_logging(log_format)
    run(policy, data or DEFAULT_DATA, listen, demo, temporary=demo and not data)
