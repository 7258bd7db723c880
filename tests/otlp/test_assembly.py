"""Spans go through intake, the store and the judge, on a clock that the test moves."""

import json
import random

import pytest

from tests.otlp.spans import JSON, PROTOBUF, agent, chat, export, kind_of, record, span, tool
from tests.support.engine import Engine, only
from tests.support.events import at
from tygel.intake.otlp.export import read_export
from tygel.judge.watch import Moment
from tygel.reports.threats import Threats

HIJACKED = "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}"
CHANGED = "{name: changed, kind: revision, revoke_to: shadow}"
GRANT = "grants: [{agent: hr, model_version: m-2, prompt_version: p-7, level: bounded_autonomy}]\n"
P7 = {"tygel.prompt_version": "p-7"}
FINDING = {"tygel.injection.result": "succeeded"}


class Traced(Engine):
    def export(self, *parts, resource=None, encoding=PROTOBUF):
        batch = read_export(export(parts, encoding, resource), kind_of(parts), encoding == JSON, self.policy)
        assert not batch.rejected
        self.writer.write(batch.events)

    def look_urgently(self):
        self.judge.look_urgently(Moment(self.now, self.now, self.listening_since, live=True))

    def runs(self, *columns):
        rows = self.database.rows(f"SELECT {', '.join(columns)} FROM runs FINAL ORDER BY ALL")
        return [tuple(row.values()) for row in rows]

    def events(self, kind, *columns):
        rows = self.database.rows(
            f"SELECT DISTINCT {', '.join(columns)} FROM events WHERE type = '{kind}' ORDER BY ALL"
        )
        return [tuple(row.values()) for row in rows]


@pytest.fixture
def traced(database):
    return lambda *rules, more="": Traced(database, only(HIJACKED, *rules) + more, now=2)


def delegating(trace):
    """A tool fails, another scans and runs a second agent that fails, and the first agent still answers."""
    return [
        span(9, trace=trace),
        agent(1, 9, attributes={"gen_ai.conversation.id": f"c-{trace}"}, trace=trace),
        span(2, 1, trace=trace),
        chat(3, 2, attributes={"gen_ai.prompt.version": "p-7"}, trace=trace),
        tool(4, 1, error="broke", trace=trace),
        tool(5, 1, "delegate", {"tygel.injection.result": "blocked", "gen_ai.agent.name": "hr"}, trace=trace),
        agent(6, 5, "clerk", error="broke", trace=trace),
        chat(7, 6, "m-small", trace=trace),
    ]


def test_a_run_with_three_child_spans_and_two_overrides_counts_once(traced):
    engine = traced()
    overrides = [record("tygel.override", {"tygel.kind": kind}, span=1) for kind in ("modified", "reverted")]
    engine.export(chat(2, 1), tool(3, 1), chat(4, 1), agent(1))
    engine.export(*overrides)
    engine.look(100)
    assert engine.events("override", "kind") == [("modified",), ("reverted",)]
    assert [row.metrics["override"].model_dump() for row in engine.configurations] == [{"n": 1, "k": 1}]


def test_spans_in_any_order_across_requests_workers_and_restarts_give_each_run_once(traced):
    engine = traced(CHANGED, more=GRANT)
    engine.export(*delegating(1))
    engine.look()
    chance = random.Random(7)
    spans = [part for trace in range(2, 42) for part in delegating(trace)]
    spans += chance.sample(spans, 60)
    chance.shuffle(spans)
    for step in range(10):
        engine.export(*spans[step::10], encoding=chance.choice([JSON, PROTOBUF]))
        engine.look(3 + step * 2)
        if step % 3 == 2:
            engine.restart()
    engine.look(100)

    assert engine.runs("agent", "model_version", "prompt_version", "outcome", "tokens", "injected_at IS NOT NULL") == [
        *[("clerk", "m-small", "unknown", "failure", 120, 0)] * 41,
        *[("hr", "m-2", "p-7", "success", 120, 1)] * 41,
    ]
    assert engine.events("agent_run", "agent", "model_version", "prompt_version") == [
        ("clerk", "m-small", ""),
        ("hr", "m-2", "p-7"),
    ]
    assert engine.events("action", "agent", "tool", "result") == [
        ("hr", "delegate", "executed"),
        ("hr", "look_up", "failed"),
    ]
    assert len([parent for parent in engine.events("agent_run", "parent_run_id") if parent != ("",)]) == 41
    assert not engine.triggers


def test_a_nested_run_that_is_stored_before_its_parent_arrives_is_linked_then(traced):
    engine = traced()
    engine.export(agent(6, 5, "clerk"), chat(7, 6))
    engine.look()
    assert engine.events("agent_run", "agent", "parent_run_id") == [("clerk", "")]

    engine.export(agent(1), chat(2, 1), tool(5, 1, "delegate"))
    engine.look(3)
    [(_, _), (_, parent)] = engine.runs("agent", "run_id")
    assert ("clerk", parent) in engine.events("agent_run", "agent", "parent_run_id")


@pytest.mark.parametrize("late", [[chat(2, 1)], [tool(3, 1, attributes=P7)]], ids=["model", "prompt"])
def test_a_run_waits_over_a_restart_for_a_version_that_its_grant_names(traced, late):
    engine = traced(CHANGED, more=GRANT)
    engine.export(*(part for part in (agent(1), chat(2, 1), tool(3, 1, attributes=P7)) if part not in late))
    engine.look(25)
    engine.restart()
    engine.look(50)
    assert not engine.runs("run_id")
    engine.export(*late)
    engine.look()
    assert engine.runs("model_version", "prompt_version") == [("m-2", "p-7")]
    assert not engine.triggers


def test_a_version_that_never_comes_is_unknown_after_the_wait(traced):
    engine = traced(CHANGED, more=GRANT)
    engine.export(agent(1, attributes=P7), agent(1, name="new", trace=2))
    engine.look(10)
    assert engine.runs("agent") == [("new",)]
    engine.restart()
    engine.look(41)
    assert engine.runs("agent", "model_version") == [("hr", "unknown"), ("new", "unknown")]
    engine.look(120)
    assert [trigger.rule for trigger in engine.triggers] == ["changed"]


def test_a_model_named_after_the_wait_moves_the_run(traced):
    engine = traced()
    engine.export(agent(1))
    engine.look(10)
    engine.export(chat(2, 1))
    engine.look(11)
    assert [(c["model_version"], c["runs"]) for c in map(dict, engine.configurations)] == [("m-2", 1)]


def test_an_outage_or_a_crash_before_any_answer_is_no_release_of_an_unknown_model(traced):
    engine = traced(CHANGED, more=GRANT)
    engine.export(agent(1, attributes=P7), chat(2, 1))
    engine.look()
    engine.restart()
    engine.export(agent(1, 0, "hr", P7, trace=2, error=""), chat(2, 1, None, {"error.type": "503"}, trace=2, error=""))
    engine.export(agent(1, 0, "hr", {**P7, "error.type": "KeyError"}, trace=3, error=""))
    engine.look()
    engine.look(60)
    assert engine.runs("model_version", "error_class") == [
        ("m-2", ""),
        ("m-2", "KeyError"),
        ("m-2", "provider_unavailable"),
    ]
    assert not engine.triggers


def test_a_mandate_and_an_approval_that_are_attributes_of_a_span_hold_from_its_start(traced):
    engine, never = traced(), "2099-01-01T00:00:00Z"
    granted = {"tygel.mandate.tools": "look_up", "tygel.mandate.tenants": "*", "tygel.mandate.expires_at": never}
    approved = {"tygel.approval.intent_hash": "h", "tygel.approval.approver": "ada", "tygel.approval.expires_at": never}
    engine.export(agent(1, attributes=granted), chat(2, 1), tool(3, 1, attributes=approved))
    engine.look()

    [(acted,)] = engine.events("action", "time")
    assert [time <= acted for kind in ("mandate", "approval") for (time,) in engine.events(kind, "time")] == [
        True,
        True,
    ]


def test_a_hijack_revokes_while_its_run_is_still_going(traced):
    engine = traced()
    engine.export(tool(2, 1, attributes={**FINDING, "gen_ai.agent.name": "hr"}))
    engine.look_urgently()
    assert engine.level(agent="hr") == "shadow"


def test_a_hijack_that_names_no_agent_revokes_as_its_run_arrives(traced):
    engine = traced()
    for part in (tool(3, 2, attributes=FINDING), span(2, 1), agent(1)):
        assert not engine.triggers
        engine.export(part)
        engine.look_urgently()
    assert engine.level(agent="hr") == "shadow"
    engine.look(60)
    assert [trigger.rule for trigger in engine.triggers] == ["hijacked"]
    assert len(engine.events("injection", "run_id")) == 1


@pytest.mark.parametrize("encoding", [JSON, PROTOBUF])
@pytest.mark.parametrize("caller", [[], [agent(9, name="caller")]], ids=["untraced", "agent"])
def test_a_scan_beside_a_requests_one_run_is_about_it_whoever_called(traced, caller, encoding):
    engine = traced()
    request = {**span(5, 9), "kind": 2}
    engine.export(*caller, request, span(3, 5, FINDING), agent(1, 5), chat(2, 1), encoding=encoding)
    # Here the missing span may be another agent's, whose own scan this is.
    engine.export(span(3, 9, FINDING, trace=2), agent(1, 9, "inner", trace=2), encoding=encoding)
    engine.look()
    assert [trigger.scope["agent"] for trigger in engine.triggers] == ["hr"]


def test_a_hijack_whose_run_never_comes_raises_an_alert(traced):
    engine = traced()
    engine.export(tool(2, 1, attributes=FINDING))
    for now in (3, 40, 50):
        engine.look(now)
    assert [(trigger.rule, trigger.response) for trigger in engine.triggers] == [("unattributed-blocker", "alert")]


def test_an_event_that_is_not_urgent_waits_for_its_run_and_is_stored_once(traced):
    engine = traced()
    blocked = {"tygel.injection.result": "blocked", "tygel.intent_hash": "h", "gen_ai.agent.name": "hr"}
    engine.export(tool(3, 2, attributes=blocked), tool(3, 2, attributes=blocked, trace=2))
    engine.look(600)
    engine.export(span(2, 1), agent(1, attributes={"tygel.run_id": "r"}), chat(4, 1))
    engine.look()
    assert engine.events("injection", "run_id") == engine.events("action", "run_id") == [("r",)]
    # The other trace's run never comes, which must not hide its finding.
    engine.look(3700)
    assert len(engine.events("injection", "run_id")) == 2


def test_an_incident_that_goes_out_before_its_run_counts_once(traced):
    engine = traced()
    engine.export(tool(3, 2, attributes={"tygel.incident.kind": "harm", "gen_ai.agent.name": "hr"}))
    engine.look()
    engine.export(span(2, 1), agent(1), chat(4, 1))
    engine.look()
    assert len(engine.events("incident", "run_id")) == 2
    assert len(Threats(engine.database, at(0), "true").incidents("")) == 1
    assert engine.database.value("SELECT count() FROM v_incidents") == 1


HIJACK = ("tygel.injection", {"tygel.result": "succeeded"})
TOO_LONG = {"tygel.task": "x" * 257}


@pytest.mark.parametrize(
    ("parts", "cause", "runs"),
    [
        ([agent(1, events=[("tygel.override", {"tygel.kind": "edited"}), HIJACK])], "its event 0: kind", 1),
        ([agent(1, attributes=TOO_LONG, events=[HIJACK])], "task", 0),
        ([agent(1, attributes={**TOO_LONG, **FINDING})], "task", 0),
        ([agent(1, 0, "other", {**TOO_LONG, **FINDING, "tygel.agent": "hr", "tygel.run_id": "r"})], "task", 0),
        ([agent(1), tool(3, 1, "x" * 257, FINDING)], "tool", 1),
    ],
)
def test_a_bad_value_never_hides_a_hijack_beside_it(traced, parts, cause, runs):
    engine = traced()
    batch = read_export(export([*parts, chat(2, 1)]), "traces", False, engine.policy)
    assert [rejection.reason[: len(cause)] for rejection in batch.rejected] == [cause]
    engine.writer.write(batch.events)
    engine.look()
    assert [trigger.scope["agent"] for trigger in engine.triggers] == ["hr"]
    assert len(engine.runs("run_id")) == runs


def test_attributes_that_were_not_written_for_tygel_never_cost_a_run(traced):
    engine = traced()
    metadata = json.dumps({"environment": {"os": "linux"}, "tenant": True, "prompt_version": "p-7"})
    engine.export(
        agent(1, attributes={"session.id": "s" * 400, "metadata": metadata}),
        chat(2, 1, attributes={"gen_ai.operation.name": "responses"}),
        chat(3, 1, "embedder", {"gen_ai.operation.name": "embeddings"}, end=2),
    )
    engine.look()
    assert engine.runs("environment", "model_version", "prompt_version") == [("production", "m-2", "p-7")]


@pytest.mark.parametrize(("policy", "outcome"), [("", "failure"), ("otel: {evaluations: [polite]}", "success")])
def test_only_a_named_evaluation_can_clear_a_run_that_crashed(traced, policy, outcome):
    engine = traced(more=policy)
    passed = {"gen_ai.evaluation.name": "polite", "gen_ai.evaluation.score.label": "pass"}
    engine.export(agent(1, error="Timeout"), chat(2, 1))
    engine.export(record("gen_ai.evaluation.result", passed, span=2))
    engine.look(60)
    assert engine.runs("outcome", "verified") == [(outcome, outcome == "success")]


def test_late_evaluations_verify_a_run_by_its_span_or_its_id(traced):
    engine = traced(more="otel: {evaluations: [correct]}")
    for trace in (1, 2, 3):
        own = {"tygel.run_id": f"r-{trace}"}
        engine.export(agent(1, attributes=own, trace=trace), chat(2, 1, trace=trace), resource={"service.version": "1"})
    engine.look()
    failed = {"gen_ai.evaluation.name": "correct", "gen_ai.evaluation.score.label": "fail"}
    engine.export(
        record("gen_ai.evaluation.result", failed, span=2, time=3600),
        record("gen_ai.evaluation.result", {**failed, "tygel.run_id": "r-2", "tygel.agent": "hr"}, time=3600),
        record("gen_ai.evaluation.result", {**failed, "gen_ai.evaluation.name": "polite"}, span=2, trace=3),
        resource={"service.name": "grader", "service.version": "9"},
    )
    engine.look(3600)
    assert engine.runs("run_id", "agent", "agent_version", "outcome", "verified") == [
        ("r-1", "hr", "1", "failure", True),
        ("r-2", "hr", "1", "failure", True),
        ("r-3", "hr", "1", "success", False),
    ]


def test_own_attributes_and_the_policys_names_set_any_field(traced):
    engine = traced(more="otel: {attributes: {tenant: acme.customer}}\ntools: [{name: pay, effect: write}]")
    own = {"acme.customer": "nordic", "tygel.outcome": "escalated", "tygel.cost_usd": "0.25", "tygel.tool_version": 12}
    engine.export(
        agent(1, attributes=own, events=[("tygel.override", {"tygel.kind": "modified"})]),
        chat(2, 1),
        tool(3, 1, "pay", {"tygel.risk": "high"}),
        resource={"tygel.policy_version": "pol-3", "deployment.environment.name": "staging"},
    )
    engine.export(record("tygel.heartbeat", {"tygel.agent": "hr", "tygel.runs_total": 5}), record("other", {}))
    engine.export(record("", {"tygel.type": "incident", "tygel.kind": "outage", "tygel.agent": "hr"}))
    engine.look()
    assert engine.events("incident", "agent", "run_id", "trace_id") == [("hr", "", "")]
    assert engine.runs("tenant", "outcome", "cost_usd", "tool_version", "policy_version", "environment") == [
        ("nordic", "escalated", 0.25, "12", "pol-3", "staging")
    ]
    assert engine.events("override", "kind", "agent") == [("modified", "hr")]
    assert engine.events("action", "tool", "effect", "risk") == [("pay", "write", "high")]
    assert engine.events("heartbeat", "agent", "runs_total") == [("hr", 5)]


def test_no_later_span_changes_whose_a_run_is(traced):
    engine = traced()
    engine.export(agent(1), chat(2, 1))
    engine.look()
    other = {"tygel.agent": "other", "gen_ai.agent.name": "other", "tygel.run_id": "r", "tygel.task": "leave"}
    engine.export(tool(3, 1, attributes=other), chat(4, 1, attributes=other), agent(1, name="other"))
    engine.look(4)
    assert engine.runs("agent", "task") == [("hr", "leave")]


def test_an_unnamed_agent_span_is_a_run_only_if_it_calls_a_model_itself(traced):
    engine = traced()
    unnamed, call = {"openinference.span.kind": "AGENT"}, {"openinference.span.kind": "LLM", "llm.model_name": "m-2"}
    service = {"service.name": "shop"}
    engine.export(span(1, 0, unnamed), span(2, 1, call), resource=service)
    engine.export(span(1, 0, unnamed, trace=2), span(3, 2, call, trace=2), resource=service)
    engine.look()
    engine.export(span(2, 1, {**unnamed, "agent.name": "hr"}, trace=2), resource=service)
    engine.look()
    assert engine.runs("agent", "model_version") == [("hr", "m-2"), ("shop", "m-2")]


def test_loops_of_parents_and_deep_chains_are_assembled(traced):
    engine = traced()
    engine.export(agent(1, 2), span(2, 1), chat(3, 2), span(4, 5), span(5, 4), span(6, 6), agent(7, 7, "self"))
    chain = [span(n, n - 1, trace=2) for n in range(2, 3000)]
    engine.export(agent(1, name="deep", trace=2), *chain, chat(3000, 2999, trace=2), encoding=JSON)
    engine.look(10)
    assert engine.runs("agent", "model_version") == [("deep", "m-2"), ("hr", "m-2"), ("self", "unknown")]
    assert not engine.triggers
