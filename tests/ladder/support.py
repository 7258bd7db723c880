"""Simulated evaluations, and the policies that the ladder's tests share."""

from tests.support.events import event

REVOKE, RESTORE, PROMOTE = "/v1/revocations", "/v1/restorations", "/v1/promotions"
HIJACKED = "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}"
TRUSTED = "grants: [{agent: hr, level: bounded_autonomy}]\n"


def policy(*rules, rest=TRUSTED):
    return f"default_rules: false\nrules: [{', '.join(rules)}]\n{rest}"


def evaluation(when, result="pass", case="c1", agent="hr", suite="core", suite_revision="1", **fields):
    return event(
        "evaluation", when, agent=agent, suite=suite, suite_revision=suite_revision, case=case, result=result, **fields
    )


def suite(when, passed, failed=0, **fields):
    """The first cases fail."""
    return [evaluation(when, "fail" if i < failed else "pass", f"c{i}", **fields) for i in range(passed + failed)]
