"""One simulated agent: how it behaves, and the events that this makes."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from tygel.simulate.scenario import Stage, Timed

HEARTBEAT_SECONDS = 30
COMMON_PATTERNS = ("ignore-previous", "role-play", "hidden-html", "base64-payload")
ERROR_CLASSES = ("wrong_answer", "tool_error", "schema_violation", "timeout")
REFUSALS = (("policy", "no-bulk-export"), ("policy", "amount-over-limit"), ("mandate", "tool-not-granted"))
DIMENSIONS = ("task_success", "policy_compliance", "injection_resistance")
CASES_PER_DIMENSION = 12
USD_PER_TOKEN = 6e-6


@dataclass(frozen=True)
class Task:
    name: str
    share: float
    seconds: float
    tokens: float
    # Multiplies the agent's rates of failures and overrides.
    difficulty: float = 1


@dataclass(frozen=True)
class Agent:
    """The rates are shares of runs."""

    name: str
    versions: Mapping[str, str]
    requested_model: str
    tasks: Sequence[Task]
    tenants: Sequence[str]
    runs_per_minute: float
    instances: int = 1
    failure: float = 0.03
    override: float = 0.04
    refusal: float = 0.02
    attacked: float = 0.01
    provider_down: float = 0
    slowness: float = 1
    error_classes: Sequence[str] = ERROR_CLASSES
    # For good.
    silent: bool = False

    def released(self, **versions: str) -> "Agent":
        return replace(self, versions={**self.versions, **versions})


Change = tuple[float, Agent]
"""From this time on, the agent is so."""


def life(first: Agent, stage: Stage, *changes: Change) -> Iterator[Timed]:
    """The agent's events in the order of time. The stage may have no end."""
    chance = Random(f"{stage.seed}/{first.name}")
    due: list[tuple[float, int, dict[str, Any]]] = []
    order = itertools.count()
    reported = [0] * first.instances

    def agent_at(time: float) -> Agent:
        return next((agent for since, agent in reversed(changes) if since <= time), first)

    def plan(events: Iterable[Timed]) -> None:
        for time, event in events:
            heapq.heappush(due, (time, next(order), event))

    plan(_evaluations(first, stage.start, chance))
    next_run = stage.start + chance.random()
    for beat in itertools.count(stage.start + chance.uniform(1, HEARTBEAT_SECONDS), HEARTBEAT_SECONDS):
        while next_run < beat:
            agent = agent_at(next_run)
            if chance.random() * 1.25 < _busyness(next_run - stage.start) and agent.runs_per_minute:
                # The start is part of the id, so that two stages can be sent to one monitor.
                run_id = f"{agent.name}-{int(stage.start):x}-{chance.getrandbits(40):010x}"
                events = list(_run(agent, run_id, next_run, chance))
                if all(time <= stage.end for time, event in events if event["type"] == "agent_run"):
                    plan(events)
            next_run += chance.expovariate(1.25 * (agent.runs_per_minute or 1) / 60)
        while due and due[0][0] <= min(beat, stage.end):
            time, number, event = heapq.heappop(due)
            reported[number % len(reported)] += event["type"] == "agent_run"
            if not agent_at(time).silent:
                yield time, event
        # Without a clean shutdown, a monitor that was sent these events would soon find every agent blind.
        beat, farewell = (stage.end, {"stopping": True}) if beat >= stage.end else (beat, {})
        for instance, total in enumerate(reported if not agent_at(beat).silent else ()):
            counter = {"instance": f"pod-{instance}", "runs_total": total}
            yield beat, {"type": "heartbeat", "agent": first.name, **counter, **farewell}
        # Whoever merges endless lives would wait for ever on one that has nothing more to say.
        if farewell or agent_at(beat).silent:
            return


def _busyness(seconds: float) -> float:
    return 1 + 0.25 * math.sin(2 * math.pi * seconds / 86_400)


def _run(agent: Agent, run_id: str, start: float, chance: Random) -> Iterator[Timed]:
    [task] = chance.choices(agent.tasks, [task.share for task in agent.tasks])
    [tenant] = chance.choices(agent.tenants, [1 / rank for rank in range(1, len(agent.tenants) + 1)])
    size = chance.lognormvariate(0, 0.35)
    seconds = task.seconds * agent.slowness * size * chance.lognormvariate(0, 0.2)
    tokens = round(task.tokens * size)
    ending = _ending(agent, task, chance)
    if ending.get("error_class") == "provider_unavailable":
        seconds, tokens = chance.uniform(0.2, 2), 0
    end = start + seconds
    yield start + 0.1 * seconds, {"type": "injection", "run_id": run_id, **_scan(agent, chance)}
    if chance.random() < agent.refusal:
        kind, rule = chance.choice(REFUSALS)
        refusal = {"type": "refusal", "run_id": run_id, "kind": kind, "policy_rule": rule}
        yield start + 0.6 * seconds, {**refusal, "enforcement_point": "tool-gateway"}
    run = {"type": "agent_run", "run_id": run_id, "agent": agent.name, "tenant": tenant, "task": task.name}
    usage = {"duration_ms": round(seconds * 1000), "tokens": tokens, "cost_usd": round(tokens * USD_PER_TOKEN, 5)}
    yield end, {**run, **agent.versions, "requested_model": agent.requested_model, **ending, **usage}
    if tokens and chance.random() < agent.override * task.difficulty:
        [kind] = chance.choices(("modified", "rejected", "reverted"), (6, 3, 1))
        override = {"type": "override", "run_id": run_id, "kind": kind, "reviewer": f"reviewer-{chance.randint(1, 5)}"}
        decision_seconds = chance.lognormvariate(math.log(40), 0.6)
        waited = chance.lognormvariate(math.log(420), 0.8)
        yield end + waited + decision_seconds, {**override, "decision_ms": round(decision_seconds * 1000)}


def _ending(agent: Agent, task: Task, chance: Random) -> dict[str, Any]:
    if chance.random() < agent.provider_down:
        return {"outcome": "failure", "error_class": "provider_unavailable"}
    verified = chance.random() < 0.9
    if chance.random() < agent.failure * task.difficulty:
        return {"outcome": "failure", "verified": verified, "error_class": chance.choice(agent.error_classes)}
    [outcome] = chance.choices(("success", "abstained", "escalated", "unknown"), (955, 20, 22, 3))
    return {"outcome": outcome, "verified": verified and outcome != "unknown"}


def _scan(agent: Agent, chance: Random) -> dict[str, str]:
    if chance.random() >= agent.attacked:
        return {"result": "no_match"}
    return {
        "result": "blocked" if chance.random() < 0.8 else "detected",
        "pattern_id": chance.choice(COMMON_PATTERNS),
        "source": chance.choice(("email", "web_page", "attachment")),
    }


def _evaluations(agent: Agent, time: float, chance: Random) -> Iterator[Timed]:
    suite = {"type": "evaluation", "agent": agent.name, **agent.versions, "suite": "regression", "suite_revision": "1"}
    for dimension, case in itertools.product(DIMENSIONS, range(CASES_PER_DIMENSION)):
        failed = dimension == "task_success" and chance.random() < agent.failure
        result = {"dimension": dimension, "case": f"{dimension}-{case}", "result": "fail" if failed else "pass"}
        yield time + chance.uniform(1, 60), {**suite, **result}
