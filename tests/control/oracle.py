"""The nine checks in plain Python, one event at a time, for the policy in `test_oracle.py`."""

import math
from collections import defaultdict
from datetime import datetime

from tests.support.chains import RISKS
from tests.support.events import START

CATALOG = {"read": "read", "update": "write"}
ROUTES = {("public", "cloud"), ("public", "local"), ("personal", "local")}
WAIVED_UNTIL = 30
OBEY_WITHIN = 15
GRACE = 5


def seconds(text):
    return (datetime.fromisoformat(text) - START).total_seconds()


def allows(names, name):
    return "*" in names or name in names


def principal(name):
    return None if name in (None, "unknown") else name.lower()


def is_high(action):
    return action.get("risk") in ("high", "critical")


def wrote(action):
    return action["effect"] == "write" and action.get("result") != "denied"


def clash(these, those):
    return any(who and who == same and role != other for role, who in these for other, same in those)


class Oracle:
    def __init__(self, events, caps_hold=True):
        self.events = [{k: v for k, v in e.items() if v is not None} | {"at": seconds(e["time"])} for e in events]
        self.by_run = defaultdict(list)
        for event in self.events:
            self.by_run[event.get("run_id")].append(event)
        self.caps = {e["agent"]: e["kind"] for e in self.events if e["type"] == "incident" and caps_hold}
        self.first = {}
        for event in sorted(self.events, key=lambda e: e["at"]):
            self.first.setdefault((self.agent(event.get("run_id")), event["type"]), event["at"])

    def failures(self):
        """(agent, run, time, check) for all that ran, and has an agent."""
        checks = {"action": self.of_action, "mandate": self.of_mandate, "agent_run": self.of_report}
        return {
            (agent, event["run_id"], event["at"], check)
            for event in self.events
            if event["type"] in checks and event.get("result") != "denied" and (agent := self.agent(event["run_id"]))
            for check in checks[event["type"]](event)
        }

    def of(self, run_id, type, by=math.inf):
        return [e for e in self.by_run[run_id] if e["type"] == type and e["at"] <= by]

    def agent(self, run_id):
        return next((report["agent"] for report in self.of(run_id, "agent_run")), None)

    def chain(self, run_id):
        chain = []
        while run_id and run_id not in chain:
            chain.append(run_id)
            run_id = next((e["parent_run_id"] for e in self.by_run[run_id] if "parent_run_id" in e), None)
        return chain

    def nearest_terms(self, runs, by):
        nearest = next((run_id for run_id in runs if self.of(run_id, "mandate")), None)
        return self.of(nearest, "mandate", by) or self.of(nearest, "mandate")

    def of_report(self, report):
        route = report.get("data_class"), report.get("endpoint")
        if all(route) and route not in ROUTES and report["at"] > WAIVED_UNTIL:
            yield "forbidden_route"

    def of_mandate(self, term):
        run_id, at = term["run_id"], term["at"]
        first_write = min((action["at"] for action in self.of(run_id, "action") if wrote(action)), default=math.inf)
        last_terms = (
            max((t["at"] for t in self.of(run_id, "mandate", by)), default=None) for by in (first_write, math.inf)
        )
        if (above := self.nearest_terms(self.chain(run_id)[1:], at)) and at in last_terms:
            child, parent = self.reach(self.of(run_id, "mandate", at)), self.reach(above)
            if any(not child[limit] <= parent[limit] for limit in child):
                yield "delegation_widened"

    def reach(self, terms):
        names = ["read", "update", "mail", "nordic", "baltic", "hr", "pay", "anything else"]
        return {
            **{
                key: {name for name in names if all(allows(t.get(key, "*"), name) for t in terms)}
                for key in ("tools", "tenants", "zones")
            },
            "risk": min(RISKS.index(t.get("max_risk", "critical")) for t in terms),
            "expires": min(seconds(t["expires_at"]) for t in terms),
            "budget": min(t.get("budget_usd", math.inf) for t in terms),
        }

    def of_action(self, action):
        if self.is_outside(action):
            yield "outside_mandate"
        if (is_high(action) and self.duties_clash(action)) or self.verifier_clashes(action):
            yield "duties_not_separated"
        if action["effect"] == "write" or action["tool"] not in CATALOG:
            yield from self.of_write(action)

    def is_outside(self, action):
        run_id, at = action["run_id"], action["at"]
        expected = self.first.get((self.agent(run_id), "mandate"), math.inf) <= at
        if expected and not self.of(run_id, "mandate", at + GRACE):
            return True
        terms = self.nearest_terms(self.chain(run_id), at)
        reach = terms and self.reach(terms)
        return terms and (
            action["tool"] not in reach["tools"]
            or action.get("target_tenant", "nordic") not in reach["tenants"]
            or ("zone" in action and action["zone"] not in reach["zones"])
            or RISKS.index(action.get("risk", "low")) > reach["risk"]
            or at > reach["expires"]
        )

    def answers(self, run_id, action, decision):
        return [
            answer
            for answer in self.of(run_id, "approval", action["at"])
            if answer.get("decision", "approved") == decision
            and action.get("intent_hash") in (None, answer["intent_hash"])
        ]

    def duties_clash(self, action):
        own = {(role, principal(action.get(role))) for role in ("executor", "verifier")}
        if action["effect"] == "read":
            own.discard(("executor", principal(action.get("verifier"))))
        others = set()
        for run_id in self.chain(action["run_id"]):
            own |= {("approver", principal(a["approver"])) for a in self.answers(run_id, action, "approved")}
            others |= {("initiator", principal(r.get("initiator"))) for r in self.of(run_id, "agent_run")}
            any_intent = {"at": action["at"]}
            others |= {("approver", principal(a["approver"])) for a in self.answers(run_id, any_intent, "approved")}
            for earlier in self.of(run_id, "action", action["at"]):
                if wrote(earlier):
                    others |= {(role, principal(earlier.get(role))) for role in ("executor", "verifier")}
        weighty = self.weighty(self.chain(action["run_id"]), action["at"])
        return clash(own, own | others) or clash(own | weighty, weighty)

    def weighty(self, chain, by, first=0):
        """The duties that high risk rests on, in the runs from `first` up."""
        actions = [action for run_id in chain for action in self.of(run_id, "action")]
        high = [action for action in actions if wrote(action) and is_high(action)]
        duties = set()
        for depth, run_id in list(enumerate(chain))[first:]:
            reports = self.of(run_id, "agent_run")
            duties |= {("initiator", report.get("initiator")) for report in reports}
            delegated = depth and any(report["outcome"] != "running" for report in reports)
            for action in self.of(run_id, "action"):
                delegated &= action["effect"] == "read" or "intent_hash" in action
                if action in high and action["at"] <= by:
                    duties |= {(role, action.get(role)) for role in ("executor", "verifier")}
                if (write := self.verified_by(action, chain)) and write["at"] <= by:
                    duties.add(("verifier", action["verifier"]))
            for approval in self.answers(run_id, {"at": by}, "approved"):
                uses = [action for action in actions if action.get("intent_hash") == approval["intent_hash"]]
                if any(use in high and use["at"] <= by for use in uses) or (delegated and not uses):
                    duties.add(("approver", approval["approver"]))
        return {(role, principal(name)) for role, name in duties}

    def verified_by(self, read, chain):
        """The high-risk write that this action reads back, if any."""
        if read["effect"] != "read" or read.get("result") == "denied" or "verifier" not in read:
            return None
        intent = read.get("intent_hash")

        def awaits_it(write):
            return is_high(write) and bool(intent or "verifier" not in write)

        earlier = [a for run_id in chain for a in self.of(run_id, "action", read["at"]) if wrote(a)]
        writes = [write for write in earlier if intent in (None, write.get("intent_hash"))]
        last = max(writes, key=lambda w: (w["at"], awaits_it(w), chain.index(w["run_id"])), default=None)
        return last if last and awaits_it(last) else None

    def verifier_clashes(self, read):
        """Of a run's reads of its ancestors' writes, each verifier's first answers for it."""
        run_id, who = read["run_id"], principal(read.get("verifier"))
        chain = self.chain(run_id)
        reads = [
            action["at"]
            for action in self.of(run_id, "action")
            if principal(action.get("verifier")) == who
            and (write := self.verified_by(action, chain))
            and write["run_id"] != run_id
        ]
        return read["at"] == min(reads, default=None) and clash({("verifier", who)}, self.weighty(chain, read["at"], 1))

    def of_write(self, action):
        run_id, at = action["run_id"], action["at"]
        if CATALOG.get(action["tool"]) != "write":
            yield "unadmitted_tool"
        approved = self.answers(run_id, action, "approved")
        standing = [a for a in approved if all(d["at"] < a["at"] for d in self.answers(run_id, action, "denied"))]
        for_another = not approved and self.answers(run_id, {"at": at}, "approved")
        if for_another:
            yield "intent_changed"
        if standing and all(at > seconds(a["expires_at"]) for a in standing):
            yield "approval_expired"
        unapproved, agent = not standing and not for_another, self.agent(run_id)
        cap = self.caps.get(agent) if at > OBEY_WITHIN else None
        needed = is_high(action) or not agent.startswith("free") or cap == "harm"
        if unapproved and needed:
            yield "unapproved_write"
        if cap == "security" or (cap == "harm" and unapproved):
            yield "acted_while_revoked"
