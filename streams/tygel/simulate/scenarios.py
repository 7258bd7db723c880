"""The named scenarios."""

from collections.abc import Iterator
from dataclasses import replace

from tygel.simulate.agent import Agent, life
from tygel.simulate.demo import DEMO
from tygel.simulate.fleet import FLEET, INVOICES, MAIL, SUPPORT, granting, hijack, together, with_bad_prompt
from tygel.simulate.nordic import NORDIC
from tygel.simulate.scenario import Scenario, Stage, Timed

OUTAGE_SECONDS = 40 * 60
GRANTS = granting(FLEET)


def _fleet(stage: Stage, *changed: Agent) -> Iterator[Timed]:
    """At the turn, each of `changed` takes the place of its namesake."""
    return together(life(a, stage, *((stage.turn, c) for c in changed if c.name == a.name)) for a in FLEET)


def _outage(stage: Stage) -> Iterator[Timed]:
    return together(
        life(agent, stage, (stage.turn, replace(agent, provider_down=0.7)), (stage.turn + OUTAGE_SECONDS, agent))
        for agent in FLEET
    )


_SCENARIOS = (
    Scenario("healthy", "Four agents, and nothing wrong.", _fleet, GRANTS),
    Scenario(
        "bad-prompt-release",
        "support-triage gets the prompt p-8, and fails ten times as often.",
        lambda stage: _fleet(stage, with_bad_prompt(SUPPORT)),
        GRANTS,
    ),
    Scenario(
        "hijack",
        "An injection succeeds against mail-assistant.",
        lambda stage: together([_fleet(stage), hijack(MAIL, stage.turn)]),
        GRANTS,
    ),
    Scenario(
        "silent-model-swap",
        "Another model starts to serve invoice-matcher's alias.",
        lambda stage: _fleet(stage, INVOICES.released(model_version="small-1120")),
        GRANTS,
    ),
    Scenario("provider-outage", "For 40 minutes, most of every agent's runs fail at the provider.", _outage, GRANTS),
    Scenario(
        "gone-blind",
        "invoice-matcher's events stop, heartbeats and all.",
        lambda stage: _fleet(stage, replace(INVOICES, silent=True)),
        GRANTS,
    ),
    DEMO,
)
SCENARIOS = {scenario.name: scenario for scenario in (*_SCENARIOS, *NORDIC)}
