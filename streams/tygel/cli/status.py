"""`tygel status`."""

import json
from typing import Annotated

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, Url


def status(
    agent: Annotated[str | None, typer.Argument(help="Show only this agent.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Show each configuration's state, level and rates, and the triggers that stand."""
    from tygel.cli.client import Client
    from tygel.cli.show import count_states, out, show_configurations, show_triggers

    client = Client(url, data)
    configurations = client.everything("configurations", **{"agent": agent} if agent else {})
    triggers = client.everything("triggers", status="firing")
    if agent:
        # A trigger on a model or a prompt names no agent.
        theirs = {id for row in configurations for id in (*row["trigger_ids"], *row["alert_ids"])}
        triggers = [
            trigger for trigger in triggers if trigger["id"] in theirs or trigger["scope"].get("agent") == agent
        ]
    if as_json:
        print(json.dumps({"triggers": triggers, "configurations": configurations}))
        return
    show_configurations(configurations)
    out.print()
    show_triggers(triggers)
    out.print("\n`tygel explain ID` tells a trigger's story." if triggers else "No trigger stands.")
    if configurations:
        out.print("Configurations:", count_states(configurations), soft_wrap=True)
