"""`tygel replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tygel.cli.options import AsJson, PolicyFile


def replay(
    files: Annotated[list[Path], typer.Argument(help="Event files, or - for standard input.")],
    policy: PolicyFile = None,
    as_json: AsJson = False,
) -> None:
    """Backtest a policy on recorded events. Sends nothing and touches no live data."""
    from rich.progress import Progress

    from tygel import replay as engine
    from tygel.cli.show import err, out, plain, show_configurations, show_triggers
    from tygel.intake.files import Piece, read_pieces
    from tygel.policy.load import load_policy

    loaded = load_policy(policy)
    with (
        Progress(console=err, transient=True, disable=not err.is_terminal) as bar,
        engine.scratch_database() as database,
    ):
        task = bar.add_task("Reading", total=sum(file.stat().st_size for file in files if file.is_file()) or None)

        def pieces() -> Iterator[Piece]:
            for file in files:
                for piece in read_pieces(file):
                    yield piece
                    bar.advance(task, piece.bytes_read)

        result = engine.replay(pieces(), loaded, database, lambda: bar.reset(task, description="Judging", start=False))
    for rejection in result.rejections:
        err.print(plain(f"{rejection.place}: {rejection.reason}"))
    if as_json:
        print(result.model_dump_json())
        return
    shown = result.model_dump(mode="json")
    show_configurations(shown["configurations"])
    out.print()
    show_triggers(shown["triggers"])
    out.print(f"{result.accepted:,} events accepted, {result.rejected:,} rejected, {len(result.triggers):,} triggers.")
