"""Declared against enforced: what was seen of each control, for each agent and tool."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Literal, get_args

from pydantic import BaseModel, Field

from tygel.judge.control import catalog
from tygel.policy.control import CHECKS, Check
from tygel.policy.model import Policy
from tygel.reports.control.status import Control, Declared
from tygel.reports.control.viewer import Viewer, between
from tygel.store.database import Database, Row
from tygel.store.sql import literal

MOST_TOOLS = 100
# The other two are about a run, whatever tools it uses.
OF_TOOLS: tuple[Check, ...] = tuple(c for c in CHECKS if c not in ("delegation_widened", "forbidden_route"))
_COUNTS = ("tried", "stopped", "violated", "untried")

Standing = Literal["violated", "measured", "not_measured"]
Counts = defaultdict[str, Counter[str]]


class ToolControls(BaseModel):
    tool: str
    declared: Literal["read", "write"] | None = Field(description="What the policy's `tools` admit this agent to.")
    controls: list[Control]


class AgentControls(BaseModel):
    agent: str
    environment: str
    controls: list[Control]
    tools: list[ToolControls] = Field(description=f"At most {MOST_TOOLS} that were seen, the violated first.")


class Enforcement:
    """Of the agents that had a run or a control event between the two moments."""

    def __init__(self, database: Database, policy: Policy, viewer: Viewer, since: datetime, until: datetime) -> None:
        self._policy = policy
        self._counts: dict[tuple[str, str], dict[str, Counts]] = defaultdict(lambda: defaultdict(_no_counts))
        for row in database.rows(_running(viewer, since, until)):
            self._counts[row["agent"], row["environment"]][""] = _no_counts()
        for row in (
            *database.rows(_seen(viewer, since, until)),
            *_allowed_routes(database, policy, viewer, since, until),
        ):
            counts = self._counts[row["agent"], row["environment"]][row["of_tool"]]
            for name in _COUNTS:
                for check, count in row.get(f"{name}_by_check", ()):
                    counts[check][name] = max(count, counts[check][name])

    @cached_property
    def standings(self) -> dict[tuple[str, str], Standing]:
        """By agent and environment, in the order of `Standing`."""
        found = {key: _standing(self._controls(key, "", CHECKS)) for key in sorted(self._counts)}
        return dict(sorted(found.items(), key=lambda item: get_args(Standing).index(item[1])))

    def of(self, agent: str, environment: str) -> AgentControls:
        controls = self._controls((agent, environment), "", CHECKS)
        return AgentControls(
            agent=agent, environment=environment, controls=controls, tools=list(self._tools(agent, environment))
        )

    def _tools(self, agent: str, environment: str) -> Iterator[ToolControls]:
        """A tool that the policy admits this agent to by name is listed even if it was never used."""
        known = {tool.name: tool for tool in self._policy.tools}
        named = (tool.name for tool in known.values() if agent in (tool.agents or ()))
        for name in filter(None, dict.fromkeys([*self._counts[agent, environment], *named])):
            tool = known.get(name)
            effect = tool and (tool.effect if agent in (tool.agents or [agent]) else "read")
            yield ToolControls(
                tool=name, declared=effect, controls=self._controls((agent, environment), name, OF_TOOLS)
            )

    def _controls(self, key: tuple[str, str], tool: str, checks: tuple[Check, ...]) -> list[Control]:
        declared = Declared(self._policy, {"agent": key[0], "environment": key[1], **({"tool": tool} if tool else {})})
        counts = self._counts[key].get(tool, _no_counts())
        return [declared.control(check, **counts[check]) for check in checks]


def _standing(controls: list[Control]) -> Standing:
    if any(control.violated for control in controls):
        return "violated"
    return "measured" if any(control.tried for control in controls) else "not_measured"


def _no_counts() -> Counts:
    return defaultdict(Counter)


def _running(viewer: Viewer, since: datetime, until: datetime) -> str:
    return f"""SELECT DISTINCT agent, environment FROM configurations WHERE configuration_id IN (
        SELECT configuration_id FROM counts WHERE runs > 0 AND {viewer.sql_on_counts()}
            AND bucket >= toStartOfFiveMinutes({literal(since)}) AND bucket <= {literal(until)})"""


def _seen(viewer: Viewer, since: datetime, until: datetime) -> str:
    """A row for each tool, and one with no tool for all of the agent's events."""
    sums = ", ".join(f"sumMap(map(check, {name})) AS {name}_by_check" for name in _COUNTS)
    return f"""SELECT agent, environment, arrayJoin(arrayDistinct(['', toString(tool)])) AS of_tool, {sums}
        FROM v_controls({between(since, until)})
        WHERE agent != '' AND {viewer.sql()} GROUP BY agent, environment, of_tool
        ORDER BY of_tool != '', sum(violated) DESC, sum(tried) DESC, of_tool
        LIMIT {MOST_TOOLS + 1} BY agent, environment"""


def _allowed_routes(database: Database, policy: Policy, viewer: Viewer, since: datetime, until: datetime) -> list[Row]:
    """The judge spends nothing on a route that is plainly allowed, so the runs' reports are counted as well."""
    if not policy.routes:
        return []
    return database.rows(
        f"""SELECT agent, if(events.environment = '', 'production', events.environment) AS environment, '' AS of_tool,
            map('forbidden_route', uniqExact(run_key)) AS tried_by_check
        FROM events PREWHERE notEmpty(endpoint) AND time >= {literal(since)} AND time <= {literal(until)}
        WHERE type = 'agent_run' AND {catalog.route_allowed(policy)} AND {viewer.sql()} GROUP BY agent, environment"""
    )
