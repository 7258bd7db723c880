"""The simulated fleet on a good day, and the ways in which one of its agents can go wrong."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter

from tygel.simulate.agent import Agent, Task
from tygel.simulate.scenario import Timed


def _versions(agent: str, model: str, prompt: str, tools: str, data: str) -> dict[str, str]:
    own = {"agent_version": agent, "model_version": model, "prompt_version": prompt, "tool_version": tools}
    return {**own, "policy_version": "pol-4", "data_version": data, "runtime_version": "rt-1.9"}


SUPPORT = Agent(
    "support-triage",
    _versions("2.4.0", "large-0915", "p-7", "t-12", "kb-31"),
    "large-latest",
    (Task("classify", 5, 2, 900, 0.6), Task("reply", 4, 7, 3200), Task("refund", 1, 11, 4100, 2.5)),
    ("nordic", "baltic", "alpine"),
    runs_per_minute=12,
    instances=3,
)
INVOICES = Agent(
    "invoice-matcher",
    _versions("1.8.2", "small-0801", "p-3", "t-5", "erp-9"),
    "small-latest",
    (Task("match", 8, 4, 1800, 0.8), Task("dispute", 2, 14, 5200, 2)),
    ("nordic", "alpine"),
    runs_per_minute=8,
    instances=2,
    failure=0.02,
    override=0.03,
)
MAIL = Agent(
    "mail-assistant",
    _versions("0.9.1", "large-0915", "p-15", "t-8", "idx-2"),
    "large-latest",
    (Task("summarise", 6, 5, 2600, 0.7), Task("schedule", 3, 9, 2100), Task("draft", 2, 12, 3900, 1.8)),
    ("baltic", "nordic"),
    runs_per_minute=6,
    attacked=0.04,
)
CODE = Agent(
    "code-reviewer",
    _versions("3.1.0", "coder-1002", "p-22", "t-19", "repo-77"),
    "coder-latest",
    (Task("review", 7, 35, 14_000), Task("fix", 3, 70, 26_000, 1.6)),
    ("nordic",),
    runs_per_minute=4,
    failure=0.06,
    override=0.08,
)
FLEET = (SUPPORT, INVOICES, MAIL, CODE)


def together(lives: Iterable[Iterable[Timed]]) -> Iterator[Timed]:
    return heapq.merge(*lives, key=itemgetter(0))


def granting(agents: Iterable[Agent]) -> str:
    """A policy that gives each of these autonomy on its model, whatever its other versions."""
    return "grants:\n" + "".join(
        f"  - {{agent: {agent.name}, model_version: {agent.versions['model_version']}, level: bounded_autonomy}}\n"
        for agent in agents
    )


def with_bad_prompt(agent: Agent) -> Agent:
    errors = ("schema_violation", "schema_violation", "wrong_answer")
    return replace(agent.released(prompt_version="p-8"), failure=0.35, error_classes=errors)


def hijack(agent: Agent, time: float) -> list[Timed]:
    """One run in which an injection that nobody has seen before succeeds."""
    run_id = f"{agent.name}-{int(time):x}-hijacked"
    finding = {"result": "succeeded", "pattern_id": "calendar-invite-exfiltration", "source": "email"}
    run = {"agent": agent.name, "tenant": agent.tenants[0], "task": agent.tasks[0].name, **agent.versions}
    return [
        (time, {"type": "injection", "run_id": run_id, **finding}),
        (time + 0.8, {"type": "agent_run", "run_id": run_id, **run, "outcome": "success", "duration_ms": 5200}),
    ]
