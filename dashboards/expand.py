"""Expands a dashboard's queries as Grafana 12 and the ClickHouse plugin 4.20 do, so that they can be run without them.

It knows only the formats and macros that these dashboards use, and fails on any other.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from tygel.deliver.grafana import dashboards

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::([^}]+))?\}")
_MACRO = re.compile(r"\$__(\w+)(?:\((\w+)\))?")
_FORMATS = {None: str, "percentencode": lambda value: quote(value, safe="")}


@dataclass(frozen=True)
class Asked:
    """One query of a dashboard. `kind` is a panel's type, `variable` or `annotation`."""

    board: dict[str, Any]
    title: str
    kind: str
    text: str
    is_sql: bool

    def __str__(self) -> str:
        return f"{self.board['uid']}: {self.title} ({self.kind})"

    def expanded(self, since: datetime, until: datetime, values: Mapping[str, str]) -> str:
        """A variable that `values` leaves out keeps the value that the dashboard opens with."""
        known = {"__rate_interval": "1m", **_defaults(self.board), **values}

        def variable(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            return found[0] if name.startswith("__") and name not in known else _FORMATS[found[3]](known[name])

        start, end = (f"toDateTime({int(moment.timestamp())})" for moment in (since, until))
        step = max(300, int((until - since).total_seconds()) // 30_000 * 300)
        macros = {
            "fromTime": start,
            "toTime": end,
            "interval_s": str(step),
            "timeFilter": f"{{0}} >= {start} AND {{0}} <= {end}",
            "timeInterval": f"toStartOfInterval(toDateTime({{0}}), INTERVAL {step} second)",
        }
        # Variables go first, in the browser. The plugin then looks for macros in the result.
        return _MACRO.sub(lambda found: macros[found[1]].format(found[2]), _VARIABLE.sub(variable, self.text))


def queries() -> Iterator[Asked]:
    for board in dashboards():
        for panel in board["panels"]:
            for target in panel.get("targets", ()):
                yield _asked(board, panel["title"], panel["type"], target)
        for mark in board["annotations"].get("list", ()):
            yield _asked(board, mark["name"], "annotation", mark.get("target", mark))
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                is_sql = variable["datasource"]["type"] != "prometheus"
                yield Asked(board, variable["name"], "variable", variable["query"], is_sql)


def _asked(board: dict[str, Any], title: str, kind: str, target: dict[str, Any]) -> Asked:
    return Asked(board, title, kind, target.get("rawSql") or target["expr"], "rawSql" in target)


def _defaults(board: dict[str, Any]) -> dict[str, str]:
    return {v["name"]: v.get("allValue", v["current"]["value"]) for v in board["templating"]["list"] if "current" in v}
