"""A fleet's configurations, cut down to what fits on a screen."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import BaseModel, Field

from tygel.events.types import VERSION_KEYS
from tygel.reports.configurations import STATES, Configuration, State

MOST_SHOWN = 60
_FAIR_SHARE = 5


class Overview(BaseModel):
    states: dict[State, int] = Field(description="How many configurations are in each state.")
    worst: list[Configuration] = Field(description=f"At most {MOST_SHOWN}, worst first.")
    varying: dict[str, list[str]] = Field(description="For their agents, the version keys that have several values.")


def overview_of(configurations: Sequence[Configuration]) -> Overview:
    worst = _worst(configurations)
    by_agent = defaultdict(list)
    for row in configurations:
        by_agent[row.agent].append(row)
    varying = {
        agent: [key for key in VERSION_KEYS if len({getattr(row, key) for row in by_agent[agent]}) > 1]
        for agent in dict.fromkeys(row.agent for row in worst)
    }
    counts = Counter(row.state for row in configurations)
    return Overview(states={state: counts[state] for state in STATES}, worst=worst, varying=varying)


def _worst(configurations: Sequence[Configuration]) -> list[Configuration]:
    """One agent with a new version on every run must not crowd out the others."""
    ranked = sorted(configurations, key=lambda row: (STATES.index(row.state), row.agent, -row.runs))
    seen: Counter[str] = Counter()
    places = []
    for place, row in enumerate(ranked):
        seen[row.agent] += 1
        places.append((seen[row.agent] > _FAIR_SHARE, place))
    return [ranked[place] for place in sorted(place for _, place in sorted(places)[:MOST_SHOWN])]
