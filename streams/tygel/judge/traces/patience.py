"""How long a run waits for the spans that would complete its configuration, and an event for its run."""

from datetime import timedelta

from tygel.events.spans import Fields
from tygel.events.types import UNKNOWN, VERSION_KEYS
from tygel.judge.traces.assembly import Run
from tygel.judge.watch import Look
from tygel.policy.blocker import BlockerRule
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.registry import CONFIGURATIONS, OVERFLOW
from tygel.store.sql import literal, one_of

# For an agent with no runs and no grant, which has nothing to lose and wants its first chart.
FIRST_WAIT = timedelta(seconds=3)
# An agent that has not reported a version for this long is no longer expected to.
MEMORY = timedelta(days=1)


class Patience:
    """Expects of a run the versions that its agent has been reporting, and those that its grants name."""

    def __init__(self, database: Database, look: Look, agents: set[str], longest: timedelta) -> None:
        self._longest = longest
        self._reported = _reported(database, look, agents) if agents else {}
        self._granted: dict[str, set[str]] = {}
        for agent in agents:
            if scopes := [grant.scope for grant in look.book.grants.near(agent) if grant.scope.get("agent") == agent]:
                self._granted[agent] = {key for s in scopes for key in VERSION_KEYS if s.get(key, UNKNOWN) != UNKNOWN}

    def seconds_for(self, run: Run) -> float:
        agent = run.event["agent"]
        lacking = {*self._reported.get(agent, ()), *self._granted.get(agent, ())} - run.event.keys()
        if not run.lacks_calls:
            lacking.discard("model_version")
        if lacking:
            return self._longest.total_seconds()
        if run.lacks_calls and agent not in self._reported:
            return min(FIRST_WAIT, self._longest).total_seconds()
        return 0


def seconds_before_guessing(event: Fields, policy: Policy) -> float:
    """Under a wrong `run_id` it is listed twice and judged apart from its run, so only what is urgent risks that."""
    rules = policy.rules_of(BlockerRule)
    if event["type"] != "incident" and not any(_may_match(rule, event) for rule in rules):
        return policy.run_timeout.total_seconds()
    return 0 if "agent" in event else policy.otel.wait.total_seconds()


def _may_match(rule: BlockerRule, event: Fields) -> bool:
    return all(str(event[name]).lower() in map(str.lower, rule.when[name]) for name in rule.when.keys() & event.keys())


def _reported(database: Database, look: Look, agents: set[str]) -> dict[str, set[str]]:
    known = ", ".join(f"max({key} != {literal(UNKNOWN)}) AS has_{key}" for key in VERSION_KEYS)
    active = f"SELECT member FROM {CONFIGURATIONS.activity} AND last_arrived >= {literal(look.moment.now - MEMORY)}"
    rows = database.rows(
        f"""SELECT agent, {known} FROM configurations
        WHERE {one_of("agent", agents)} AND configuration_id IN ({active})
            AND model_version != {literal(OVERFLOW)}
        GROUP BY agent"""
    )
    return {row["agent"]: {key for key in VERSION_KEYS if row[f"has_{key}"]} for row in rows}
