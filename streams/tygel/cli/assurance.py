"""The commands that show the evidence around decisions."""

import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, PolicyFile, Url

app = typer.Typer()
audits = typer.Typer(help="Check the ledger.", no_args_is_help=True)
app.add_typer(audits, name="audit")


@app.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="An agent and versions, such as hr,model=m-2,prompt=p-7")],
    b: Annotated[str, typer.Argument(metavar="B", help="What is different, such as prompt=p-8")],
    files: Annotated[
        list[Path] | None, typer.Option("--file", help="Read this event file, and not a running Tygel.")
    ] = None,
    policy: PolicyFile = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Show how two versions differ on each dimension. Evaluation, shadow, canary and production are kept apart."""
    from tygel.cli.client import Client
    from tygel.cli.show_assurance import show_comparison

    if files:
        comparison = _compare_in(files, policy, a, b)
    else:
        comparison = Client(url, data).call("GET", "/v1/comparison", params={"a": a, "b": b})
    (_dump if as_json else show_comparison)(comparison)


@app.command()
def evaluations(
    scope: Annotated[list[str] | None, typer.Argument(metavar="[AGENT] [KEY=VALUE]...")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Show evaluation results for each dimension and slice."""
    from tygel.autonomy.scope import parse_scope
    from tygel.cli.client import Client
    from tygel.cli.show_assurance import show_evaluations

    found = Client(url, data).everything("evaluations", **parse_scope(scope or ()))
    (_dump if as_json else show_evaluations)({"evaluations": found})


@app.command()
def canaries(url: Url = DEFAULT_URL, data: DataFolder = DEFAULT_DATA, as_json: AsJson = False) -> None:
    """Show how much of their limits the running canaries have used."""
    from tygel.cli.client import Client
    from tygel.cli.show_assurance import show_canaries

    (_dump if as_json else show_canaries)({"canaries": Client(url, data).everything("canaries")})


@app.command()
def drain(trigger_id: str, url: Url = DEFAULT_URL, data: DataFolder = DEFAULT_DATA, as_json: AsJson = False) -> None:
    """List the runs that were in flight at a revocation."""
    from tygel.cli.client import Client
    from tygel.cli.show_assurance import show_drain

    found = Client(url, data).call("GET", f"/v1/triggers/{quote(trigger_id, safe='')}/drain")
    (_dump if as_json else show_drain)(found)


@audits.command()
def verify(
    head: Annotated[
        str | None, typer.Option(metavar="[SEQUENCE:]HASH", help="A head kept elsewhere, to show a truncation.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Read the stopped install in --data, or TYGEL_CLICKHOUSE, directly.")
    ] = False,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Report integrity, authorization and effect apart. Exits with 1 if any of them has failed."""
    from tygel.cli.client import Client
    from tygel.cli.show_assurance import CLAIMS, show_audit

    if offline:
        report = _audit_in(data, head)
    else:
        report = Client(url, data).call("GET", "/v1/audit", params={} if head is None else {"head": head})
    (_dump if as_json else show_audit)(report)
    raise typer.Exit(any(report[claim]["status"] == "failed" for claim in CLAIMS))


def _compare_in(files: list[Path], policy_file: Path | None, a: str, b: str) -> Any:
    from tygel.cli.backtest import backtest
    from tygel.reports.compare import compare, sides_of

    sides = sides_of(a, b)
    with backtest(files, policy_file) as done:
        return compare(done.database, done.book, done.policy, *sides).model_dump(mode="json")


def _audit_in(data: Path, head: str | None) -> Any:
    from contextlib import closing

    from tygel.ledger.audit import audit
    from tygel.ledger.ledger import Ledger
    from tygel.serve.home import in_folder, on_server
    from tygel.settings import BadSetting, Settings

    settings = Settings.load()
    if not (settings.clickhouse or (data / "clickhouse").is_dir()):
        raise BadSetting(f"{data} is not a data folder of Tygel's")
    with closing(on_server(settings) if settings.clickhouse else in_folder(settings, data, False, False)) as home:
        return audit(Ledger(home.database, home.ledger_key), home.database, head).model_dump(mode="json")


def _dump(answer: Any) -> None:
    print(json.dumps(answer))
