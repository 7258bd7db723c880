"""Each agent as it runs now, and its releases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from tygel.events.types import VERSION_KEYS
from tygel.reports.configurations import STATES, Configuration
from tygel.store.registry import CONFIGURATIONS

# How many of an agent's configurations the fleet's overview reads, and how close to the last run counts as running.
NEWEST = 3
ALONGSIDE = timedelta(minutes=10)


@dataclass(frozen=True)
class Release:
    configuration: Configuration
    versions: dict[str, str]
    # The versions of the release before it, or its own if it was the first.
    before: dict[str, str]

    @property
    def changed(self) -> list[str]:
        return [key for key, value in self.versions.items() if value != self.before[key]]

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self.versions.values())


@dataclass(frozen=True)
class Agent:
    name: str
    environment: str
    configurations: Sequence[Configuration]

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.environment

    @cached_property
    def running(self) -> list[Configuration]:
        """The configurations that run side by side, or that ran last. Worst first."""
        newest = sorted(self.configurations, key=lambda c: c.last_seen, reverse=True)
        recent = [c for c in newest if newest[0].last_seen - c.last_seen <= ALONGSIDE]
        # A version that has just been replaced is idle, and its agent is not.
        return sorted([c for c in recent if c.state != "idle"] or recent, key=lambda c: STATES.index(c.state))

    @property
    def worst(self) -> Configuration:
        return self.running[0]

    @cached_property
    def releases(self) -> list[Release]:
        """Newest first."""
        releases: list[Release] = []
        for configuration in sorted(self.configurations, key=lambda c: c.first_seen):
            versions = {key: getattr(configuration, key) for key in VERSION_KEYS}
            releases.append(Release(configuration, versions, releases[-1].versions if releases else versions))
        return releases[::-1]


def agents_of(configurations: Iterable[Configuration]) -> list[Agent]:
    grouped = defaultdict(list)
    for configuration in configurations:
        grouped[configuration.agent, configuration.environment].append(configuration)
    return [Agent(name, environment, known) for (name, environment), known in grouped.items()]


def of_configurations(condition: str) -> str:
    """Turns a condition on `configurations` into one on `counts`."""
    return f"configuration_id IN (SELECT configuration_id FROM configurations WHERE {condition})"


def of_newest_configurations(where: str) -> str:
    """A condition on `counts`: of the configurations that have cells matching `where`, each agent's last few."""
    ran = CONFIGURATIONS.select(f"configuration_id IN (SELECT configuration_id FROM counts WHERE {where} AND runs > 0)")
    return f"""configuration_id IN (
        SELECT configuration_id FROM ({ran}) ORDER BY last_seen DESC LIMIT {NEWEST} BY agent, environment)"""
