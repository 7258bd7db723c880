"""`tygel explain`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, PolicyFile, Url
from tygel.errors import TygelError

app = typer.Typer()

LATEST = "latest"


class NoSuchTrigger(TygelError):
    """Nothing answers to what was asked for."""


@app.command()
def explain(
    trigger: Annotated[
        str, typer.Argument(help="A trigger's id or its beginning; or an agent, a rule or `latest`, for the newest.")
    ] = LATEST,
    files: Annotated[list[Path] | None, typer.Argument(help="Replay these instead of asking a server.")] = None,
    policy: PolicyFile = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Tell one trigger's story: the evidence, the suspects and the way back."""
    from tygel.cli.client import Client
    from tygel.cli.story import show_story

    if not files and trigger != LATEST and "." in trigger and Path(trigger).is_file():
        trigger, files = LATEST, [Path(trigger)]
    if files:
        story = _from_files(trigger, files, policy)
    else:
        client = Client(url, data)
        story = client.call("GET", f"/v1/triggers/{_chosen(trigger, client.everything('triggers'))}/story")
    if as_json:
        print(json.dumps(story))
    else:
        show_story(story, replayed=bool(files))


def _from_files(asked: str, files: list[Path], policy: Path | None) -> dict[str, Any]:
    from tygel.cli.backtest import backtest
    from tygel.reports.story import story_of

    with backtest(files, policy) as done:
        trigger = done.book.triggers[_chosen(asked, [t.model_dump(mode="json") for t in done.result.triggers])]
        return story_of(done.database, done.book, done.policy, trigger).model_dump(mode="json")


def _chosen(asked: str, triggers: Sequence[Mapping[str, Any]]) -> str:
    """Of several, what stands comes before what is closed, and a revocation before an alert."""
    by_id = [t for t in triggers if asked.startswith("trg_") and t["id"].startswith(asked)]
    if len(by_id) > 1:
        raise NoSuchTrigger(f"{len(by_id)} triggers begin with `{asked}`; give more of the id")
    found = by_id or [t for t in triggers if asked in (LATEST, t["rule"], t["scope"].get("agent"))]
    if not found:
        raise NoSuchTrigger(f"no trigger has the id, agent or rule `{asked}`" if triggers else "there is no trigger")
    return str(max(found, key=lambda t: (t["status"] == "firing", t["response"] == "revoke", t["time"]))["id"])
