"""`tygel explain`."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, PolicyFile, Url
from tygel.errors import TygelError

app = typer.Typer()

LATEST = "latest"
_EVENT_FILES = (".jsonl", ".ndjson", ".json", ".csv", ".parquet", ".gz")


class NotFound(TygelError):
    """Nothing answers to what was asked for."""


@app.command()
def explain(
    subject: Annotated[
        str,
        typer.Argument(
            help="A trigger's id or its beginning; an agent, a rule or `latest`, for its newest trigger; "
            "or the id of a run or an incident."
        ),
    ] = LATEST,
    files: Annotated[list[Path] | None, typer.Argument(help="Replay these instead of asking a server.")] = None,
    run: Annotated[bool, typer.Option("--run", help="The subject is a run, even if a trigger answers to it.")] = False,
    controls: Annotated[
        bool, typer.Option("--controls", help="Declared against enforced, and whether revocations were obeyed.")
    ] = False,
    oversight: Annotated[
        bool, typer.Option("--oversight", help="Pending approvals, the approvers' load and pace, and time to recover.")
    ] = False,
    hours: Annotated[
        float, typer.Option(min=0.01, max=24 * 366, help="How far back a server's --controls and --oversight look.")
    ] = 24,
    policy: PolicyFile = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Tell the story of a trigger or a run. With --controls or --oversight, report on the fleet or on one agent."""
    from tygel.cli.show_control import show_controls, show_obedience, show_oversight
    from tygel.cli.show_run import show_run
    from tygel.cli.show_story import show_story
    from tygel.cli.sources import source_of

    if not files and not run and _names_a_file(subject):
        subject, files = LATEST, [Path(subject)]
    if run + controls + oversight > 1:
        raise TygelError("give only one of --run, --controls and --oversight")
    if run and subject == LATEST:
        raise TygelError("--run needs the id of a run")
    agent = None if subject == LATEST else subject
    show: Callable[[Any], None]
    with source_of(files, policy, url, data, timedelta(hours=hours)) as source:
        if controls:
            found, show = {**source.controls(agent), **source.revocations(agent)}, show_controls
        elif oversight:
            found, show = source.oversight(agent), show_oversight
        elif not run and (trigger_id := _chosen(subject, source.triggers())):
            found = {**source.story(trigger_id), "obedience": source.obedience(trigger_id)}
            show = partial(show_story, replayed=bool(files))
        elif agent and (story := source.run(subject)):
            found, show = story, show_run
        else:
            raise NotFound(f"no trigger, run or incident answers to `{subject}`" if agent else "there is no trigger")
    if as_json:
        print(json.dumps(found))
        return
    show(found)
    if found.get("obedience"):
        show_obedience([found["obedience"]])


def _names_a_file(subject: str) -> bool:
    return subject == "-" or subject.endswith(_EVENT_FILES) or ("." in subject and Path(subject).is_file())


def _chosen(asked: str, triggers: Sequence[Mapping[str, Any]]) -> str | None:
    """Of several, what stands comes before what is closed, and a revocation before an alert."""
    by_id = [t for t in triggers if asked.startswith("trg_") and t["id"].startswith(asked)]
    if len(by_id) > 1:
        raise NotFound(f"{len(by_id)} triggers begin with `{asked}`; give more of the id")
    found = by_id or [t for t in triggers if asked in (LATEST, t["rule"], t["scope"].get("agent"))]
    if not found:
        return None
    return str(max(found, key=lambda t: (t["status"] == "firing", t["response"] == "revoke", t["time"]))["id"])
