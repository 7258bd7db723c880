"""Simulated evaluations, and the policies that the ladder's tests share."""

import json

from tests.support.events import event
from tygel.policy.access import ROLES

REVOKE, RESTORE, PROMOTE = "/v1/revocations", "/v1/restorations", "/v1/promotions"
HIJACKED = "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}"
TRUSTED = "grants: [{agent: hr, level: bounded_autonomy}]\n"
# A test token's secret is its name.
SECRETS = {f"TEST_TOKEN_{name}": name for name in (*ROLES, "narrow", "ada")}


def token(name, roles, **limits):
    return {"name": name, "secret_env": f"TEST_TOKEN_{name}", "roles": roles, **limits}


def tokens(*entries):
    return f"tokens: {json.dumps(entries)}\n"


def policy(*rules, rest=TRUSTED):
    return f"default_rules: false\nrules: [{', '.join(rules)}]\n{rest}"


def evaluation(when, result="pass", case="c1", agent="hr", suite="core", suite_revision="1", **fields):
    return event(
        "evaluation", when, agent=agent, suite=suite, suite_revision=suite_revision, case=case, result=result, **fields
    )


def suite(when, passed, failed=0, **fields):
    """The first cases fail."""
    return [evaluation(when, "fail" if i < failed else "pass", f"c{i}", **fields) for i in range(passed + failed)]
