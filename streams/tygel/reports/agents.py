"""Each agent as it runs now, and its releases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from tygel.reports.configurations import STATES, Configuration
from tygel.store.registry import CONFIGURATIONS

# How many of an agent's newest configurations decide its state, and how close to the newest they must have run.
NEWEST = 3
ALONGSIDE = timedelta(minutes=10)


@dataclass(frozen=True)
class Agent:
    name: str
    environment: str
    # The configurations that run side by side, or that ran last. Worst first.
    running: list[Configuration]

    @property
    def worst(self) -> Configuration:
        return self.running[0]

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.environment


def newest_configurations(where: str) -> str:
    """Narrows `where`, a condition on `counts`, to the few configurations of each agent that ran last."""
    seen = CONFIGURATIONS.select(
        f"configuration_id IN (SELECT configuration_id FROM counts WHERE {where} AND runs > 0)"
    )
    return f"""{where} AND configuration_id IN (
        SELECT configuration_id FROM ({seen}) ORDER BY last_seen DESC LIMIT {NEWEST} BY agent, environment)"""


def agents_of(configurations: Iterable[Configuration]) -> list[Agent]:
    grouped = defaultdict(list)
    for configuration in sorted(configurations, key=lambda c: c.last_seen, reverse=True):
        grouped[configuration.agent, configuration.environment].append(configuration)
    agents = []
    for (name, environment), known in grouped.items():
        recent = [c for c in known if known[0].last_seen - c.last_seen <= ALONGSIDE]
        # A version that has just been replaced is idle, and its agent is not.
        running = [c for c in recent if c.state != "idle"] or recent
        agents.append(Agent(name, environment, sorted(running, key=lambda c: STATES.index(c.state))))
    return agents
