"""Simulated events for the speed benchmarks: a healthy fleet, with a label on every fifth run."""

import json
import random
from collections.abc import Iterator
from datetime import timedelta

from tygel.clock import rfc3339, wall_clock

LABELS = (
    {"type": "override", "kind": "modified"},
    {"type": "refusal", "kind": "policy"},
    {"type": "injection", "result": "no_match"},
    {"type": "injection", "result": "blocked"},
)


def fleet_lines(count: int, per_second: float, agents: int = 200, seed: int = 0) -> Iterator[bytes]:
    """Their times lead up to now."""
    chance, start, made = random.Random(seed), wall_clock() - timedelta(seconds=count / per_second), 0
    while made < count:
        agent = chance.randrange(agents)
        common = {
            "time": rfc3339(start + timedelta(seconds=made / per_second)),
            "run_id": f"run-{chance.getrandbits(96):024x}",
        }
        run = {
            "type": "agent_run",
            **common,
            "trace_id": f"{chance.getrandbits(128):032x}",
            "agent": f"agent-{agent}",
            "tenant": f"tenant-{chance.randrange(3)}",
            "agent_version": "2027.01.0",
            "model_version": f"model-{agent % 4}-2026-11-20",
            "prompt_version": "prompt-7",
            "tool_version": "tools-12",
            "policy_version": "policy-3",
            "task": chance.choice(["leave", "payroll", "hiring"]),
            "outcome": "failure" if chance.random() < 0.03 else "success",
            "duration_ms": round(chance.expovariate(1 / 4000)),
            "tokens": chance.randrange(3000),
            "cost_usd": round(chance.random() / 10, 5),
        }
        events = [run, {**chance.choice(LABELS), **common}] if chance.random() < 0.2 else [run]
        for event in events[: count - made]:
            made += 1
            yield json.dumps(event).encode()
