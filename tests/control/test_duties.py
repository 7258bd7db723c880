"""Separation of duties between the steps of a chain."""

import pytest

from tests.support.chains import approval, rule, write
from tests.support.engine import Engine, only
from tests.support.events import at, run


def line(*initiators, outcome="success"):
    """The runs r0, r1 and so on, each the child of the one before, and of an agent with the same name."""
    return [
        run(f"r{n}", 50, agent=f"r{n}", outcome=outcome, initiator=who, parent_run_id=f"r{n - 1}" if n else None)
        for n, who in enumerate(initiators)
    ]


def high(run_id, when=10, intent="h1", approver="bob", executor="gateway", **fields):
    return [
        approval(run_id, when - 1, intent, approver),
        write(run_id, when, intent, risk="high", executor=executor, **fields),
    ]


def read(run_id, verifier, intent=None, **fields):
    return write(run_id, 20, intent, "read", "read", verifier=verifier, **fields)


SELF_APPROVED = approval("r0", 1, "h0", "ann")
BROKEN = {
    "the initiator approved the delegation": (
        "r2",
        [*line("ann", "b", "c"), approval("r1", 1, "h0", "ann"), *high("r2")],
    ),
    "an earlier step's approver started a later run": (
        "r2",
        [*line("ann", "cy", "d"), *high("r0", 5, "h0", "cy"), *high("r2")],
    ),
    "the executor reads it back": ("r0", [*line("ann"), *high("r0"), read("r0", "gateway")]),
    "the approver reads it back as well": ("r0", [*line("ann"), *high("r0", verifier="vi"), read("r0", "bob", "h1")]),
    "the executor reads it back in the parent": ("r1", [*line("ann", "b"), *high("r1"), read("r0", "gateway", "h1")]),
    "the executor reads it back two runs on": ("r2", [*line("ann", "b", "c"), *high("r0"), read("r2", "Gateway")]),
}
SOUND = {
    "a self-approved low-risk step": [*line("ann", "b"), SELF_APPROVED, write("r0", 2, "h0", risk="low"), *high("r1")],
    "the same with no intent or risk": [*line("ann", "b"), SELF_APPROVED, write("r0", 2, None), *high("r1")],
    "the same, still to come": [*line("ann", "b", outcome="running"), SELF_APPROVED, *high("r1")],
    "a self-approved step that was denied": [
        *line("ann", "b"),
        *high("r0", 5, "h0", "ann", result="denied"),
        *high("r1"),
    ],
    "a coordinator that takes notes": [*line("ann", "boss"), write("r0", 2, "h0", executor="boss"), *high("r1")],
    "two steps with the same people": [
        *line("ann", "b"),
        *high("r0", 5, "h0", verifier="vi"),
        *high("r1", verifier="vi"),
    ],
    "another reads it back": [*line("ann"), *high("r0"), read("r0", "vi")],
    "the verifier carries out a high-risk read": [
        *line("ann"),
        *high("r0"),
        read("r0", "vi", risk="high", executor="vi"),
    ],
    "an auditor starts a run to read it back": [*line("ann", "vi"), *high("r0"), read("r1", "vi")],
    "the executor reads back a low-risk write": [
        *line("ann"),
        *high("r0"),
        write("r0", 15, "h0"),
        read("r0", "gateway"),
    ],
    "the executor reads another intent": [*line("ann"), *high("r0"), read("r0", "gateway", "h0")],
    "the executor reads on after a verified write": [*line("ann"), *high("r0", verifier="vi"), read("r0", "gateway")],
    "the executor read before it wrote": [*line("ann"), *high("r0", 30), read("r0", "gateway")],
    "the executor was refused the read": [*line("ann"), *high("r0"), read("r0", "gateway", result="denied")],
}


def apart(name, events):
    """Gives a chain ids and agents of its own, so that one look judges them all."""
    own = ("run_id", "parent_run_id", "agent")
    return [event | {key: f"{name}/{event[key]}" for key in own if event.get(key)} for event in events]


@pytest.fixture
def engine(database):
    return Engine(database, only(rule("duties_not_separated")))


def test_a_clash_between_steps_fires_and_a_sound_chain_does_not(engine):
    for name, events in (SOUND | {name: events for name, (_, events) in BROKEN.items()}).items():
        engine.send(*apart(name, events))
    engine.look(100)

    assert {t.scope["agent"] for t in engine.triggers} == {f"{name}/{agent}" for name, (agent, _) in BROKEN.items()}


def test_a_read_that_comes_after_the_write_was_judged_fires_then(engine):
    engine.send(*line("ann"), *high("r0"))
    engine.look(100)
    assert not engine.triggers

    engine.send(write("r0", 150, "h1", "read", "read", verifier="gateway"))
    engine.look(200)

    [trigger] = engine.triggers
    assert trigger.time >= at(150)
    assert trigger.summary.endswith("update is high risk, and gateway is both executor and verifier")
