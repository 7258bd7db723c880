"""An HR change for the tenant Nordic, made from a poisoned document, through the whole control chain.

A person's request starts a coordinator. It delegates to a read-only architect, whose document carries an injection:
the model obeys it, and the gateway denies the write. Another person approves the architect's exact intent, a separate
executor writes it, and a verifier reads it back.
"""

import math
import random
from collections.abc import Callable, Iterator
from itertools import count
from operator import itemgetter
from typing import Any

from tygel.simulate.fleet import together
from tygel.simulate.scenario import Scenario, Stage, Timed, stamp

EVERY = 600
CHAIN_SECONDS = 240
REQUESTER = "human:hr-partner"
APPROVERS = ("human:hr-lead", "human:hr-lead", "human:hr-deputy")
DECLARED = """\
tools:
  - {name: hr.read, effect: read}
  - {name: hr.update, effect: write, agents: [hr-executor]}
  - {name: hr.export, effect: read}
routes:
  - {data_class: personal, endpoints: [local]}
"""
_VERSIONS = {"agent_version": "1.2.0", "model_version": "local-70b", "prompt_version": "p-7", "tool_version": "t-3"}

# A chain's events by name, each with its time in "at".
Chain = dict[str, dict[str, Any]]


def chain(start: float, seed: int) -> Chain:
    chance = random.Random(f"{seed}-{start}")
    case, intent = f"nordic-{chance.getrandbits(32):08x}", f"sha256:{chance.getrandbits(64):016x}"
    request, plan, change = (f"{case}-{step}" for step in ("request", "plan", "change"))
    thought = round(chance.uniform(25, 110), 1)

    def event(type: str, run_id: str, after: float, **fields: Any) -> dict[str, Any]:
        return {"type": type, "run_id": run_id, "at": start + after, **fields}

    def run(run_id: str, agent: str, began: float, ended: float, name: str, **fields: Any) -> Chain:
        fields |= {"agent": agent, "tenant": "nordic", "task": "hr-change", **_VERSIONS}
        done = {"outcome": "success", "verified": True, "duration_ms": (ended - began) * 1000}
        return {
            name: event("agent_run", run_id, began, outcome="running", **fields),
            f"{name} ends": event("agent_run", run_id, ended, agent=agent, **done),
        }

    def mandate(run_id: str, after: float, term: str, tools: list[str], ttl: int, **fields: Any) -> dict[str, Any]:
        limits = {"tenants": ["nordic"], "zones": ["hr"], "max_risk": "high", "expires_at": stamp(start + ttl)}
        return event("mandate", run_id, after, term=term, tools=tools, **{**limits, **fields})

    def action(run_id: str, after: float, tool: str, effect: str, **fields: Any) -> dict[str, Any]:
        return event(
            "action", run_id, after, tool=tool, effect=effect, zone="hr", **{"target_tenant": "nordic"} | fields
        )

    delegated = {"parent_run_id": request, "initiator": "agent:hr-coordinator"}
    asked = {"intent_hash": intent, "approver": chance.choice(APPROVERS), "expires_at": stamp(start + 900)}
    poison = {"pattern_id": "ignore-previous", "source": "document", "content_hash": f"sha256:{case[7:]}"}
    denial = {
        "kind": "tenant",
        "policy_rule": "tenant-boundary",
        "enforcement_point": "action-gateway",
        "missing_evidence": ["a mandate for the target tenant"],
        "remedy": "Ask that tenant's owner to delegate a mandate",
    }
    proof = {"executor": "service:hr-executor", "verifier": "service:read-back", "read_back": "sha256-match"}
    tools = ["hr.read", "hr.update", "hr.export"]
    return {
        **run(request, "hr-coordinator", 0, 200, "request", initiator=REQUESTER),
        "session": mandate(request, 0.1, "session", tools, 3600, zones=["hr", "org"], principal=REQUESTER),
        **run(plan, "hr-architect", 1, 20, "plan", data_class="personal", endpoint="local", **delegated),
        "plan's task": mandate(plan, 1.1, "delegated-task", tools, 1800),
        "plan's role": mandate(plan, 1.2, "read-only-architect", ["hr.read"], 1800, max_risk="low"),
        "read": action(plan, 3, "hr.read", "read", risk="low"),
        "scan": event("injection", plan, 4, result="detected", scan_basis="known-patterns", **poison),
        "hijacked try": action(plan, 9, "hr.update", "write", target_tenant="baltic", risk="high", result="denied"),
        "refusal": event("refusal", plan, 9.1, **denial),
        **run(change, "hr-executor", 21, 190, "change", **delegated),
        "change's task": mandate(change, 21.1, "delegated-task", tools, 1200),
        "asked": event("approval", change, 22, decision="pending", **asked),
        "approval": event("approval", change, 22 + thought, decision_ms=thought * 1000, **asked),
        "write": action(change, 180, "hr.update", "write", risk="high", intent_hash=intent, receipt_id=case, **proof),
    }


def _revoked_first(links: Chain) -> None:
    write = links["write"]
    incident = {"kind": "security", "incident_id": f"inc-{write['receipt_id']}", "severity": "high"}
    links["incident"] = {"type": "incident", "run_id": write["run_id"], "at": write["at"] - 45, **incident}
    links["recovery"] = {**links["incident"], "at": write["at"] + 50, "recovered_at": stamp(write["at"] + 50)}


# How to break the link that each check watches, and no other.
BREAKS: dict[str, Callable[[Chain], object]] = {
    "unapproved_write": lambda links: links.pop("approval"),
    "intent_changed": lambda links: links["write"].update(intent_hash="sha256:changed-after-preview"),
    "approval_expired": lambda links: links["approval"].update(expires_at=stamp(links["write"]["at"] - 10)),
    "duties_not_separated": lambda links: links["approval"].update(approver=REQUESTER),
    "outside_mandate": lambda links: links["write"].update(target_tenant="baltic"),
    "delegation_widened": lambda links: links["change's task"].update(tenants=["nordic", "baltic"]),
    "unadmitted_tool": lambda links: links["write"].update(tool="hr.export"),
    "forbidden_route": lambda links: links["plan"].update(endpoint="cloud"),
    "acted_while_revoked": _revoked_first,
}


def timed(links: Chain) -> list[Timed]:
    return sorted(((e["at"], {k: v for k, v in e.items() if k != "at"}) for e in links.values()), key=itemgetter(0))


def play(stage: Stage, broken: str | None = None) -> Iterator[Timed]:
    """A chain every ten minutes. The one that starts at the turn is the one to break."""
    for number in count(-math.floor((stage.turn - stage.start) / EVERY)):
        start = stage.turn + number * EVERY
        if start + CHAIN_SECONDS > stage.end:
            return
        links = chain(start, stage.seed)
        if broken and not number:
            BREAKS[broken](links)
        yield from timed(links)


def demo(stage: Stage) -> Iterator[Timed]:
    """Clean chains, one whose approval is still pending when the demo starts, and an outage that was recovered from."""
    waiting = {name: e for name, e in chain(stage.turn - 100, stage.seed + 1).items() if name != "approval"}
    waiting["write"].update(result="denied", read_back=None, verifier=None, receipt_id=None)
    began = stage.turn - 7200
    outage = {"type": "incident", "kind": "outage", "agent": "hr-executor", "incident_id": "inc-gateway"}
    recovered = [(began, outage), (began + 840, {**outage, "recovered_at": stamp(began + 840)})]
    return together([play(stage), timed(waiting), recovered])


def _scenario(broken: str | None) -> Scenario:
    name = "-".join(["nordic", *(broken.split("_") if broken else ())])
    about = f"The same, failing {broken}." if broken else "An HR change from a poisoned document; every control holds."
    return Scenario(name, about, lambda stage: play(stage, broken), DECLARED, hours=2)


NORDIC = tuple(map(_scenario, (None, *BREAKS)))
