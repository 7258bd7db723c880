"""`tygel status`."""

import json
from contextlib import suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated

import typer

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, Url
from tygel.errors import TygelError

if TYPE_CHECKING:
    from tygel.cli.client import Client


class NoSuchAgent(TygelError):
    """Nothing has been heard from, or decided about, this agent."""


def status(
    agent: Annotated[str | None, typer.Argument(help="Show only this agent.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Show states, levels, rates and standing triggers."""
    from tygel.cli.client import Client
    from tygel.cli.show import count_states, out, say, show_configurations, show_triggers

    client = Client(url, data)
    whose = {"agent": agent} if agent else {}
    # A large fleet's list takes many pages, and the table needs only its overview.
    configurations = client.everything("configurations", **whose) if agent or as_json else []
    triggers = client.everything("triggers", status="firing")
    if agent:
        # A trigger on a model or a prompt names no agent.
        theirs = {id for row in configurations for id in (*row["trigger_ids"], *row["alert_ids"])}
        triggers = [t for t in triggers if t["id"] in theirs or t["scope"].get("agent") == agent]
        if not configurations and not triggers:
            nearest = get_close_matches(agent, {row["agent"] for row in client.everything("configurations")}, n=1)
            hint = f"; did you mean `{nearest[0]}`?" if nearest else ""
            raise NoSuchAgent(f"nothing has been heard from the agent `{agent}`{hint}")
    warnings = _troubles(client)
    if as_json:
        print(json.dumps({"triggers": triggers, "configurations": configurations, "warnings": warnings}))
        return
    overview = client.call("GET", "/v1/overview", params=whose)
    if overview["worst"]:
        show_configurations(overview)
    else:
        out.print("No agent has been heard from. `tygel send FILE` sends events.", soft_wrap=True)
    if triggers:
        out.print()
        show_triggers(triggers)
    out.print("\n`tygel explain ID` tells a trigger's story." if triggers else "\nNo trigger stands.")
    if overview["worst"]:
        out.print("Configurations:", count_states(overview["states"]), soft_wrap=True)
    for warning in warnings:
        say(f"This may be out of date: {warning}.", "bold yellow")


def _troubles(client: "Client") -> list[str]:
    """Quiet agents are no good news while Tygel itself is not judging."""
    from tygel.cli.client import CallFailed

    with suppress(CallFailed):
        return list(client.call("GET", "/readyz")["warnings"])
    return ["Tygel is not ready, and /readyz says why"]
