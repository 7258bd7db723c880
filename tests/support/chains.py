"""Builds simulated control events, and random chains of them."""

import random

from tests.support.engine import only
from tests.support.events import event, run, stamp
from tygel.policy.control import CHECKS

RISKS = ["low", "medium", "high", "critical"]


def rule(check, more=""):
    return f"{{name: {check}, kind: control, check: {check}{', ' + more if more else ''}}}"


def every_check(more=""):
    return only(*(rule(check, more) for check in CHECKS))


def mandate(run_id, when, tools=("read", "update"), tenants=("nordic",), until=10_000, **fields):
    return event("mandate", when, run_id=run_id, tools=tools, tenants=tenants, expires_at=stamp(until), **fields)


def approval(run_id, when, intent="h1", approver="human:approver", until=10_000, **fields):
    fields = {"intent_hash": intent, "approver": approver, "expires_at": stamp(until), **fields}
    return event("approval", when, run_id=run_id, **fields)


def write(run_id, when, intent="h1", tool="update", effect="write", **fields):
    return event("action", when, run_id=run_id, tool=tool, effect=effect, intent_hash=intent, **fields)


def random_chains(seed, families):
    """Small vocabularies, so that every check both holds and fails often. No two actions of a run share a time."""
    chance = random.Random(seed)
    pick = chance.choice

    def some(*names):
        return pick([list(names), list(names), ["*"], chance.sample(names, chance.randint(0, len(names)))])

    def person():
        return pick([None, "unknown", "P1", *(f"p{n}" for n in range(9))])

    events = []
    for family in range(families):
        agents = [f"{pick(['free', 'watched', 'shadowed'])}-{family}-{n}" for n in range(2)]
        runs = [f"r{family}-{n}" for n in range(chance.randint(1, 5))]
        for number, run_id in enumerate(runs):
            # Now and then a parent that never reports, or a cycle.
            parent = pick([None, *runs[:number] * 4, *runs[number - 1 : number] * 4, "lost", pick(runs)])
            on_report = chance.random() < 0.7
            route = {"data_class": pick([None, "public", "personal"]), "endpoint": pick([None, "local", "cloud"])}
            origin = {"parent_run_id": parent if on_report else None, "initiator": person()}
            if chance.random() < 0.95:
                events.append(run(run_id, pick([0, 60]), agent=pick(agents), tenant="nordic", **origin, **route))
            for term in range(pick([0, 1, 1, 1, 2, 3])):
                limits = {
                    "zones": pick([None, some("hr", "pay")]),
                    "max_risk": pick([None, "critical", *RISKS]),
                    "budget_usd": pick([None, None, 5, 10]),
                    "parent_run_id": None if on_report else parent,
                }
                tools, tenants = some("read", "update", "mail"), some("nordic", "baltic")
                when, until = pick([number, number, 20]), pick([30, 99, 99, 99])
                events.append(mandate(run_id, when, tools, tenants, until, term=f"t{term}", **limits))
            for _ in range(pick([0, 1, 1, 2, 3])):
                decision = pick([None, None, "approved", "denied", "pending"])
                when, until = chance.randint(0, 30), pick([25, 99, 99])
                events.append(approval(run_id, when, pick(["h1", "h2"]), person() or "p0", until, decision=decision))
            for when in chance.sample(range(10, 40), chance.randint(0, 3)):
                fields = {
                    "result": pick([None, None, None, "executed", "denied", "failed", "unknown"]),
                    "target_tenant": pick([None, "nordic", "nordic", "baltic"]),
                    "zone": pick([None, "hr", "pay"]),
                    "risk": pick([None, *RISKS]),
                    "executor": person(),
                    "verifier": person(),
                }
                tool, effect = pick(["read", "update", "update", "mail"]), pick(["read", "write", "write"])
                events.append(write(run_id, when, pick(["h1", "h1", "h2", None]), tool, effect, **fields))
        if chance.random() < 0.4:
            events.append(event("incident", 0, agent=agents[0], kind=pick(["security", "harm"])))
    return events


def random_duties(seed, families):
    """Lines of runs with few roles filled, so that a clash is often the only one in its chain."""
    chance = random.Random(seed)
    pick = chance.choice

    def person():
        return pick([None, f"p{chance.randrange(4)}"])

    events = []
    for family in range(families):
        runs = [f"r{family}-{n}" for n in range(chance.randint(1, 3))]
        for parent, run_id in zip([None, *runs], runs, strict=False):
            origin = {"agent": f"free-{run_id}", "parent_run_id": parent, "initiator": person()}
            events.append(run(run_id, 60, outcome=pick(["success", "success", "running"]), **origin))
            if approver := person():
                events.append(approval(run_id, chance.randint(0, 15), pick(["h1", "h2", "h3"]), approver))
            for when in chance.sample(range(10, 20), chance.randint(0, 3)):
                effect, result = pick(["read", "write"]), pick([*[None] * 7, "denied"])
                roles = {"executor": pick([None, person()]), "verifier": pick([None, person()])}
                risk = pick([None, "low", "high", "high"] if effect == "write" else [None, None, "low", "high"])
                events.append(
                    write(run_id, when, pick(["h1", "h2", None]), effect, effect, risk=risk, result=result, **roles)
                )
    return events
