"""Builds simulated events. Times are seconds after `START`."""

import json
import random
from datetime import UTC, datetime, timedelta

START = datetime(2026, 12, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(when):
    return (when if isinstance(when, datetime) else at(when)).isoformat()


def event(type, when, **fields):
    return {"type": type, "time": stamp(when), **fields}


def run(run_id, when, outcome="success", agent="hr", **fields):
    return event("agent_run", when, run_id=run_id, agent=agent, outcome=outcome, **fields)


def hijack(run_id, when, **fields):
    return event("injection", when, run_id=run_id, result="succeeded", **fields)


def traffic(start, end, every, failure_rate, seed=0, agent="hr", **fields):
    """Independent runs at a steady pace."""
    chance = random.Random(f"{seed}-{agent}-{start}")
    prefix = f"{agent}-{seed}-{start}-{fields.get('prompt_version', '')}"
    return [
        run(
            f"{prefix}-{i}",
            start + i * every,
            "failure" if chance.random() < failure_rate else "success",
            agent,
            **fields,
        )
        for i in range(int((end - start) / every))
    ]


def texts(events):
    return [item if isinstance(item, bytes) else json.dumps(item).encode() for item in events]


def write_lines(file, events):
    file.write_bytes(b"".join(text + b"\n" for text in texts(events)))
    return file
