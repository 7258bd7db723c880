"""`tygel replay`."""

from typing import TYPE_CHECKING

from tygel.cli import files as given
from tygel.cli.options import AsJson, PolicyFile
from tygel.errors import TygelError
from tygel.figures import counted

if TYPE_CHECKING:
    from tygel.intake.files.reading import Reading


class NothingToJudge(TygelError):
    """Every event was rejected."""


@given.with_reading_options
def replay(
    reading: "Reading",
    files: given.Files,
    policy: PolicyFile = None,
    as_json: AsJson = False,
) -> None:
    """Backtest a policy on recorded events. Sends nothing and touches no live data."""
    from tygel import replay as engine
    from tygel.cli.show import out, show_configurations, show_triggers
    from tygel.policy.load import load_policy
    from tygel.reports.overview import overview_of

    loaded = load_policy(policy)
    with given.progress_bar() as bar, engine.scratch_database() as database:

        def on_judging() -> None:
            bar.add_task("Judging", total=None)

        result = engine.replay(given.pieces_of(files, reading, bar, "Reading"), loaded, database, on_judging)
    if as_json:
        print(result.model_dump_json())
    elif result.accepted:
        show_configurations(overview_of(result.configurations).model_dump(mode="json"))
        out.print()
        show_triggers([trigger.model_dump(mode="json") for trigger in result.triggers])
        if result.unattributed:
            out.print(f"{result.unattributed:,} unattributed: these events name a run that is in none of the files.")
        out.print(
            f"{counted(result.accepted, 'event')} accepted, {result.rejected:,} rejected, "
            f"{counted(len(result.triggers), 'trigger')}."
        )
    given.show_left_out([(r.place, r.reason) for r in result.rejections], result.rejected, result.unknown_fields)
    if not result.accepted:
        raise NothingToJudge("no event was accepted, so nothing was judged")
