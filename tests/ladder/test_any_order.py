"""No order of events, decisions, reloads and restarts raises a level or lifts a cap by itself.

TYGEL_TEST_EXAMPLES=200 makes the search a long one.
"""

import os
from datetime import timedelta
from itertools import count, product

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests.ladder.support import PROMOTE, RESTORE, REVOKE, evaluation, policy, token, tokens
from tests.support.events import event, hijack, run
from tygel.autonomy.levels import LEVELS, RUNG
from tygel.autonomy.scope import covers, overlap
from tygel.web.caller import Caller
from tygel.web.gate import ask

VALUES = {"prompt_version": ["p-1", "p-2", "p-3"], "model_version": ["m-1", "m-2"], "tenant": ["nordic", "bank"]}
# Every query that the values can make, whole or partial.
QUERIES = [
    {"agent": "hr", **{key: value for key, value in zip(VALUES, values, strict=True) if value}}
    for values in product(*([None, *values] for values in VALUES.values()))
]
RULES = [
    "{name: hijacked, kind: blocker, when: {type: injection}, by: [agent, prompt_version], revoke_to: shadow}",
    "{name: harm, kind: blocker, when: {type: incident}, by: [agent, tenant], revoke_to: offline}",
    "{name: evals, kind: evaluation, revoke_to: recommend_only}",
    "{name: changed, kind: revision, revoke_to: approval_every_action}",
]
# Only `ada` may decide for hr.
ACCESS = tokens(
    token("ada", ["revoke", "restore", "promote"]),
    token("narrow", ["revoke", "restore", "promote"], agents=["pay"]),
    token("read", "read"),
)

levels, scopes = st.sampled_from(LEVELS[::-1]), st.sampled_from(QUERIES)
wholes = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in VALUES.items()})
people = st.sampled_from(["ada", "ada", "ada", "ada", "narrow", "read", "wrong"])
policies = st.tuples(st.lists(st.tuples(scopes, levels), max_size=3), st.sets(st.sampled_from(RULES)), st.booleans())


def policy_text(grants, dropped, observe):
    lines = [{**scope, "level": level} for scope, level in grants]
    mode = "observe" if observe else "enforce"
    return policy(*(rule for rule in RULES if rule not in dropped), rest=f"mode: {mode}\ngrants: {lines}\n{ACCESS}")


class Ladder(RuleBasedStateMachine):
    """Each step says how high it may raise a query, and which caps it may take off it. Most may do neither."""

    def __init__(self, new_api):
        super().__init__()
        self.new_api, self.numbers, self.promotions = new_api, count(), []

    @initialize(first=wholes, second=wholes, level=levels)
    def start_with_a_cap(self, first, second, level):
        self.api = self.new_api(policy_text([({"agent": "hr"}, level)], (), False), now=10_000)
        self.api.send(run("first", 1, **first), run("second", 2, **second), hijack("second", 3), evaluation(4))
        self.api.look()
        self.answers = self.ask_all()

    def ask_all(self):
        return [ask(self.api, Caller("test", frozenset()), dict(query)) for query in QUERIES]

    def check(self, ceiling=lambda query, before: None, lifts=lambda query, id: False):
        before, self.answers = self.answers, self.ask_all()
        for query, old, new in zip(QUERIES, before, self.answers, strict=True):
            assert RUNG[new.level] <= max(RUNG[old.level], RUNG[ceiling(query, old) or "offline"]), (query, old, new)
            assert all(lifts(query, id) for id in {*old.trigger_ids} - {*new.trigger_ids}), (query, old, new)
        self.api.now += timedelta(seconds=1)

    def granted(self, query):
        """The most that anyone has said this query may have."""
        written = [(line.grant.scope, line.level) for line in self.api.policy.grants]
        given = [level for scope, level in written + self.promotions if covers(scope, query)]
        return max([self.api.policy.default_level, *given], key=RUNG.get)

    def decided(self, path, person, **body):
        answer = self.api.post(path, person, **body)
        assert answer.status_code in ((200, 409) if person == "ada" else (401, 403, 404)), answer.text
        return answer.is_success

    @rule(
        whole=wholes,
        kind=st.sampled_from(["success", "failure", "hijack", "incident", "pass", "fail"]),
        skew=st.sampled_from([0, -5_000, 5_000]),
        judged=st.booleans(),
    )
    def report(self, whole, kind, skew, judged):
        id, when = f"r{next(self.numbers)}", self.api.now + timedelta(seconds=skew)
        told = {
            "hijack": [hijack(id, when)],
            "incident": [event("incident", when, run_id=id, kind="harm")],
            **{result: [evaluation(when, result, dimension="security", **whole)] for result in ("pass", "fail")},
        }
        self.api.send(*told.get(kind, ()), run(id, when, "failure" if kind == "failure" else "success", **whole))
        if judged:
            self.api.look()
        self.check()

    @rule(hours=st.sampled_from([0, 2, 24 * 30]))
    def wait(self, hours):
        self.api.look(self.api.now + timedelta(hours=hours))
        self.check()

    @rule()
    def restart(self):
        before = [(answer.level, {*answer.trigger_ids}) for answer in self.ask_all()]
        self.api.restart()
        self.api.served_models.refresh()
        self.check()
        assert not self.api.ledger.book.damaged
        assert before == [(answer.level, {*answer.trigger_ids}) for answer in self.answers]

    @rule(edited=policies, same_grants=st.booleans())
    def reload(self, edited, same_grants):
        standing = [(line.grant.scope, line.level) for line in self.api.policy.grants]
        self.api.restart(policy_text(standing if same_grants else edited[0], *edited[1:]))
        self.api.served_models.refresh()
        self.check(lambda query, _: None if same_grants else self.granted(query))

    @rule(person=people, scope=scopes, level=levels)
    def revoke(self, person, scope, level):
        self.decided(REVOKE, person, scope=scope, revoke_to=level)
        self.check()

    @precondition(lambda self: self.api.ledger.book.standing)
    @rule(person=people, pick=st.integers(0, 9), resolution=st.sampled_from(["accepted", "fixed", "false_alarm"]))
    def restore(self, person, pick, resolution):
        standing = list(self.api.ledger.book.standing)
        id = standing[pick % len(standing)]
        done = self.decided(RESTORE, person, trigger_ids=[id], resolution=resolution)
        self.check(
            lambda query, old: done and id in old.trigger_ids and self.granted(query),
            lambda _, lifted: done and lifted == id,
        )

    @rule(person=people, scope=scopes, rungs=st.sampled_from([1, 1, 0, 2]))
    def promote(self, person, scope, rungs):
        level = LEVELS[min(RUNG[self.answers[QUERIES.index(scope)].level] + rungs, len(LEVELS) - 1)]
        canary = {"max_runs": 2, "max_failures": 0, "duration": "1h"} if level == "capped_canary" else None
        if done := self.decided(PROMOTE, person, scope=scope, level=level, canary=canary):
            self.promotions.append((scope, level))
        self.check(
            lambda query, _: done and overlap(scope, query) and self.granted(query),
            lambda query, _: done and overlap(scope, query),
        )

    @rule(person=people, whole=wholes, level=levels)
    def break_glass(self, person, whole, level):
        scope = {"agent": "hr", **whole}
        done = self.decided("/v1/break-glass", person, scope=scope, level=level)
        self.check(lambda query, _: done and covers(scope, query) and min(level, self.granted(query), key=RUNG.get))


def test_only_a_decision_or_a_grant_raises_a_level_or_lifts_a_cap(new_api):
    examples = int(os.environ.get("TYGEL_TEST_EXAMPLES", "4"))
    search = settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Ladder(new_api), settings=search)
