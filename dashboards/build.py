"""Renders every dashboard as the JSON that Grafana loads."""

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.boards import agent, control, drift, health, overview, threats


def rendered() -> dict[str, str]:
    """By file name."""
    files = {}
    for module in (overview, drift, agent, threats, control, health):
        board = module.board().build()
        for number, panel in enumerate(board.panels, 1):
            panel.id_val = number
        # The SDK's default tucks these away in a menu.
        for part in (*board.links, *(board.annotations.list_val or ())):
            part.placement = None
        files[f"{board.uid}.json"] = json.dumps(board, cls=JSONEncoder, indent=1, ensure_ascii=False) + "\n"
    return files
