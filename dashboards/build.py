"""Renders every dashboard as the JSON that Grafana loads."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.boards import agent, control, drift, health, overview, threats

JSON_FOLDER = Path(__file__).parent / "json"


def rendered() -> dict[str, str]:
    """By file name."""
    files = {}
    for module in (overview, drift, agent, threats, control, health):
        board = module.board().build()
        for number, panel in enumerate(board.panels, 1):
            panel.id_val = number
        files[f"{board.uid}.json"] = json.dumps(board, cls=JSONEncoder, indent=1, ensure_ascii=False) + "\n"
    return files
