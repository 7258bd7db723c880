"""OTLP/HTTP as its specification has it."""

import gzip
import json

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.otlp.spans import JSON, PROTOBUF, agent, chat, export, post, record, span, tool
from tests.support.api import OWNER_TOKEN, Api, bearer
from tests.support.engine import only
from tygel.intake.framing import MAX_BODY_BYTES
from tygel.store.database import StoreError

POLICY = only("{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}") + (
    """tokens:
  - {name: all, secret_env: ALL, roles: [ingest]}
  - {name: mine, secret_env: MINE, roles: [ingest], agents: [mine], tenants: [nordic]}
  - {name: two, secret_env: TWO, roles: [ingest], agents: [mine, second]}
"""
)
FINDING = {"tygel.injection.result": "succeeded"}


@pytest.fixture
def api(database, monkeypatch):
    for name in ("ALL", "MINE", "TWO"):
        monkeypatch.setenv(name, name.lower())
    api = Api(database, POLICY, now=2)
    api.http.headers.update(bearer(OWNER_TOKEN))
    return api


def send(api, body, encoding=PROTOBUF, path="/v1/traces", **headers):
    headers = {name.replace("_", "-"): text for name, text in headers.items()}
    return api.http.post(path, content=body, headers={"content-type": encoding, **headers})


def runs(api):
    api.look(60)
    columns = "agent, tenant, model_version, outcome, hijacked_at IS NOT NULL"
    return [tuple(row.values()) for row in api.database.rows(f"SELECT {columns} FROM runs FINAL ORDER BY ALL")]


def test_each_encoding_is_taken_gzipped_or_not_and_answered_in_kind(api):
    for trace, (encoding, empty) in enumerate([(PROTOBUF, b""), (JSON, b"{}")] * 2, 1):
        body = export([agent(1, trace=trace), chat(2, 1, trace=trace)], encoding)
        zipped = {"content_encoding": "gzip"} if trace > 2 else {}
        answer = send(api, gzip.compress(body) if zipped else body, f"{encoding}; charset=utf-8", **zipped)
        assert (answer.status_code, answer.headers["content-type"], answer.content) == (200, encoding, empty)
        for path in ("/v1/traces", "/v1/logs"):
            assert send(api, empty, encoding, path).content == empty
    loose = {**agent(1, trace=0xAB), "status": {"code": "STATUS_CODE_ERROR"}, "unheardOf": 1, "events": None}
    loose |= {"traceId": loose["traceId"].upper(), "endTimeUnixNano": int(loose["endTimeUnixNano"])}
    assert post(api.http, loose, chat(2, 1, trace=0xAB)).json() == {}
    assert runs(api) == [("hr", "", "m-2", "failure", 0), *[("hr", "", "m-2", "success", 0)] * 4]


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ({"type": "agent_run"}, "resourceSpans"),
        ({"resourceSpans": [{"scope_spans": [{"spans": [agent(1)]}]}]}, "scopeSpans"),
        ({"resourceSpans": [{"instrumentationLibrarySpans": [{"spans": [agent(1)]}]}]}, "scopeSpans"),
    ],
)
def test_json_of_which_nothing_would_be_read_is_not_acknowledged(api, body, key):
    answer = api.http.post("/v1/traces", json=body)
    assert (answer.status_code, key in answer.json()["message"]) == (400, True)


def test_bad_spans_are_rejected_alone_as_a_partial_success(api):
    bad = [
        agent(1, 0, "hr", {"tygel.outcome": "great"}, trace=2),
        agent(1, name="x" * 257, trace=3),
        span(0),
        span(3, trace=0),
    ]
    parts = [agent(1), *bad, chat(2, 1, attributes={"tygel.promt_version": "p"})]
    partial = ExportTraceServiceResponse.FromString(post(api.http, *parts, encoding=PROTOBUF).content).partial_success
    assert partial.rejected_spans == 4
    for cause in ("span 1: outcome: should be", "span 2: agent: should have at most 256", "tygel.promt_version"):
        assert cause in partial.error_message
    # Nothing that was rejected is remembered as known.
    for _ in range(2):
        assert post(api.http, *bad).json()["partialSuccess"]["rejectedSpans"] == "4"
    unplaced = record("gen_ai.evaluation.result", {"gen_ai.evaluation.score.label": "pass"})
    partial = post(api.http, unplaced, record("other", {})).json()["partialSuccess"]
    assert partial["rejectedLogRecords"] == "1"
    assert "names no run" in partial["errorMessage"]
    assert runs(api) == [("hr", "", "m-2", "success", 0)]


def test_a_refusal_is_a_status_in_the_requests_encoding_and_only_a_passing_one_is_retried(api, monkeypatch):
    good = export([agent(1)])
    for body, headers, code, cause in [
        (b"\xff\xff", {}, 400, "not an OTLP export"),
        (good, {"content_encoding": "gzip"}, 400, "gzip"),
        (good, {"content_encoding": "br"}, 415, "gzip"),
        (gzip.compress(bytes(MAX_BODY_BYTES + 1)), {"content_encoding": "gzip"}, 413, "decompressed"),
        (good, {"authorization": "Bearer wrong"}, 401, "token"),
    ]:
        answer = send(api, body, **headers)
        assert answer.status_code == code
        assert cause in Status.FromString(answer.content).message
    for body in (b"{", b"[1]", b"[]", b"null", b'{"resourceSpans": 1}', export([record("a", {})], JSON)):
        answer = send(api, body, JSON)
        assert (answer.status_code, bool(answer.json()["message"])) == (400, True), body
    assert send(api, good, "text/plain").status_code == 415

    def fail(table, rows):
        raise StoreError("the disk is full")

    monkeypatch.setattr(api.database, "insert", fail)
    answer = send(api, good)
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")


@pytest.mark.parametrize("token", ["mine", "two"])
def test_a_narrowed_sender_cannot_report_for_another_agent(api, token):
    def rejected(*parts, resource=None):
        partial = post(api.http, *parts, resource=resource, headers=bearer(token)).json().get("partialSuccess", {})
        return int(partial.get("rejectedSpans") or partial.get("rejectedLogRecords") or 0)

    post(api.http, agent(1, 0, "theirs", {"tygel.run_id": "r"}), chat(2, 1))
    theirs = {"tygel.agent": "theirs"}
    for part in (
        agent(1, name="theirs", trace=2),
        agent(1, 0, "mine", theirs, trace=2),
        agent(1, 0, "mine", {"metadata": json.dumps(theirs)}, trace=2),
        span(1, 0, {"tygel.type": "agent_run", **theirs}, trace=2),
        tool(3, 1, attributes={**FINDING, "gen_ai.agent.name": "theirs"}),
        agent(1, 0, "mine", {**FINDING, "tygel.injection.agent": "theirs"}, trace=2),
        agent(1, 0, "mine", events=[("tygel.incident", {"tygel.kind": "harm", **theirs})], trace=2),
        record("tygel.heartbeat", theirs),
        record("tygel.agent_run", {**theirs, "tygel.run_id": "r", "tygel.outcome": "failure"}),
    ):
        assert rejected(part) == 1, part
    assert rejected(agent(1, name="mine", trace=2), resource=theirs) == 1

    # These are about the other's run only by their ids, and so are kept apart from it.
    rejected(chat(4, 1, "m-evil", {"tygel.outcome": "failure"}), tool(5, 1), tool(6, 1, attributes=FINDING))
    rejected(record("gen_ai.evaluation.result", {"gen_ai.evaluation.score.label": "fail"}, span=1))
    rejected(record("tygel.injection", {"tygel.result": "succeeded", "tygel.run_id": "r"}))
    unnamed = span(1, 0, {"openinference.span.kind": "AGENT"}, trace=3)
    rejected(unnamed, chat(2, 1, trace=3), resource={"service.name": "theirs"})
    assert not rejected(agent(1, name="mine", trace=4), chat(2, 1, trace=4, attributes={"tygel.agent": "theirs"}))

    own = ("mine", "nordic" if token == "mine" else "", "m-2", "success", 0)
    assert runs(api) == [own, ("theirs", "", "m-2", "success", 0)]
    assert api.database.value("SELECT count() FROM events WHERE agent = 'theirs'") == 1
    assert api.level(agent="theirs") == "approval_every_action"


def test_a_narrowed_sender_cannot_report_for_another_tenant(api):
    other, mine = {"tygel.tenant": "baltic"}, bearer("mine")
    assert post(api.http, agent(1, 0, "mine", other, trace=2), headers=mine).json()["partialSuccess"]["rejectedSpans"]
    post(api.http, agent(1, name="mine"), chat(2, 1, attributes=other), headers=mine)
    # The same spans, from a sender who may.
    post(api.http, agent(1, name="mine", trace=3), chat(2, 1, attributes=other, trace=3), headers=bearer("all"))
    assert [tenant for _, tenant, *_ in runs(api)] == ["baltic", "nordic"]
