"""Real frameworks, exporters and Kafka against a running Tygel. Every text that they send is marked."""

import json
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.otlp.spans import JSON, PROTOBUF, agent, chat, export, post, record, span, tool
from tests.support.clickhouse import ClickHouse, cluster_env, on_server
from tests.support.events import run
from tests.support.kafka import Kafka, Topics
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import PATIENCE_SECONDS, ROOT, Server, environment, eventually, past_503, tygel

# Shaped like a name, so that no check on a value's form is what stops it.
MARK = "MarkedText7f3a"
FRAMEWORKS = ("pydantic_ai", "openai_agents")
# For each agent, its runs: outcome, tokens, error class and labels.
BOTH = {
    "plain": [("success", 240, "", "")],
    "recovers": [("success", 360, "", "")],
    "outer": [("success", 240, "", "")],
    "inner": [("success", 120, "", "")],
    "throttled": [("failure", None, "rate_limited", ""), ("success", 120, "", "")],
}
EXPECTED = {
    "pydantic_ai": {
        **BOTH,
        "crashes": [("failure", 120, "RuntimeError", "")],
        "refuses": [("failure", 120, "pydantic_ai.exceptions.ContentFilterError", "refused")],
        "graded": [("failure", 240, "", "verified")],
        "denied": [("success", 120, "", ""), ("success", 120, "", "overridden")],
    },
    "openai_agents": {
        **BOTH,
        "crashes": [("failure", 120, "", "")],
        "refuses": [("failure", 120, "", "refused")],
        "triage": [("success", 120, "", "")],
        "expert": [("success", 120, "", "")],
        "guarded": [("abstained", None, "", "refused"), ("success", 120, "", "")],
    },
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Kafka(folder / "kafka") as kafka, ClickHouse(folder / "front") as front, closing(Receiver()) as receiver:
        topics = Topics(kafka, partitions=2).create()
        env = {**topics.env, **cluster_env(front, "site"), **HOOK_ENV}
        with closing(on_server(front, "site")) as database:
            server = Server(folder / "server", f"hooks: [{receiver.hook()}]\notel: {{wait: 5s}}", env)
            try:
                server.start()
                for framework in FRAMEWORKS:
                    _play(framework, server)
                yield SimpleNamespace(server=server, database=database, topics=topics, receiver=receiver)
            finally:
                server.kill()


def _play(framework, server):
    settings = {
        "MARK": MARK,
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_EXPORTER_OTLP_TIMEOUT": str(PATIENCE_SECONDS),
        "OTEL_RESOURCE_ATTRIBUTES": f"service.version=1.2,deployment.environment.name={framework},note={MARK}",
    }
    program = Path(__file__).with_name("programs") / f"with_{framework}.py"
    subprocess.run([sys.executable, program], env=environment(**settings), check=True)


def runs_in(site, framework):
    runs = {}
    for row in site.database.rows(
        f"""SELECT agent, outcome, tokens, error_class, multiIf(verified, 'verified', refused_at IS NOT NULL, 'refused',
            overridden_at IS NOT NULL, 'overridden', '')
        FROM runs FINAL WHERE environment = '{framework}' ORDER BY ALL"""
    ):
        name, *rest = row.values()
        runs.setdefault(name, []).append(tuple(rest))
    return runs


def settled(site, framework):
    try:
        eventually(lambda: runs_in(site, framework) == EXPECTED[framework], every=0.5)
    finally:
        assert runs_in(site, framework) == EXPECTED[framework]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_real_program_gives_the_right_runs_outcomes_versions_and_tokens(site, framework):
    settled(site, framework)

    def distinct(columns, where):
        query = f"SELECT DISTINCT {columns} FROM events WHERE environment = '{framework}' AND {where} ORDER BY ALL"
        return [tuple(row.values()) for row in site.database.rows(query)]

    assert distinct("agent_version, model_version, prompt_version", "type = 'agent_run'") == [("1.2", "m-2", "p-7")]
    # A nested run ends first, so it may be stored once before its parent is known. The timeline joins the reports.
    [(inner,)], [(outer,)] = (distinct("run_id", f"agent = '{name}'") for name in ("inner", "outer"))
    family = site.server.http.get(f"/v1/runs/{inner}").raise_for_status().json()["chain"]
    assert [(run["run_id"], run["parent_run_ids"]) for run in family] == [(outer, []), (inner, [outer])]
    assert distinct("tool, result", "type = 'action' AND agent IN ('recovers', 'denied', 'triage')") == [
        ("look_up", "executed"),
        ("look_up", "failed"),
    ]


def test_kafka_carries_the_collectors_records_and_cloudevents(site):
    failed = record("gen_ai.evaluation.result", {"gen_ai.evaluation.score.label": "fail"}, span=1, trace=11)
    site.topics.send(
        export([failed]),
        export([agent(1, name="on-kafka", trace=11), chat(2, 1, trace=12)]),
        export([agent(1, name="on-kafka", trace=12), chat(2, 1, trace=11)], JSON),
        export([record("tygel.override", {}, span=2, trace=12)], JSON),
        {"specversion": "1.0", "type": "agent_run", "data": run("structured", 0, agent="on-kafka")},
    )
    with closing(site.topics.producer()) as producer:
        data = {"run_id": "binary", "agent": "on-kafka", "outcome": "success"}
        headers = [("ce_specversion", b"1.0"), ("ce_type", b"agent_run"), ("ce_time", run("", 0)["time"].encode())]
        producer.send(site.topics.names[0], json.dumps(data).encode(), headers=headers).get(PATIENCE_SECONDS)
    eventually(lambda: site.server.counts("on-kafka") == {"runs": 4, "failure": 1, "override": 1}, every=0.5)


@pytest.mark.parametrize("route", ["url", "kafka"])
def test_send_delivers_the_good_rows_of_a_table_and_names_the_others(site, route):
    table = f"When;Run ID;Outcome;Note\n2026-12-01 10:00;1;Success;{MARK}\n2026-12-01 10:01;2;{MARK};\n"
    kafka = ["--kafka", site.topics.kafka.address, "--topic", site.topics.names[0]]
    flags = ["--map", "time=When", "--set", f"agent=by-{route}", "--timezone", "UTC", "--json"]
    flags += kafka if route == "kafka" else ["--url", site.server.url]
    # It gives a broker only some seconds for its first answer, so that a wrong address is soon told.
    done = eventually(
        lambda: "does not answer" not in (sent := tygel("send", "-", *flags, input=table)).stderr and sent
    )
    assert (done.returncode, json.loads(done.stdout)["accepted"]) == (1, 1)
    assert "-:3: outcome: should be" in done.stderr
    assert MARK not in done.stderr + done.stdout
    eventually(lambda: site.server.counts(f"by-{route}") == {"runs": 1}, every=0.5)


def test_the_example_producer_reports_a_run(site):
    script = ROOT / "examples" / "producer.py"
    subprocess.run([sys.executable, script, site.topics.kafka.address, site.topics.names[0]], check=True)
    eventually(lambda: site.server.counts("billing") == {"runs": 1}, every=0.5)


def test_marked_text_is_in_no_column_log_hook_or_topic(site):
    texts = dict.fromkeys(("gen_ai.input.messages", "input.value", "tygel.note", "exception.message", MARK), MARK)
    for trace, encoding in ((21, PROTOBUF), (22, JSON)):
        common = {"trace": trace, "error": MARK, "events": [(MARK, texts), ("exception", texts)]}
        spans = [
            agent(1, 0, "leaky", {**texts, "metadata": json.dumps({MARK: MARK})}, **common),
            chat(2, 1, attributes={**texts, "error.type": f"{MARK} is no class"}, **common),
            tool(3, 1, attributes={**texts, "tygel.injection.result": "succeeded"}, **common),
            span(4, 1, texts, MARK, **common),
            # These are rejected.
            agent(5, 0, "leaky", {"tygel.outcome": MARK, "tygel.task": MARK}, **common),
            agent(6, 0, MARK * 30, **common),
            span(7, 0, {"tygel.type": MARK}, **common),
        ]
        logs = [record(MARK, texts, 1, trace, body=MARK), record("tygel.refusal", texts, 1, trace, body=MARK)]
        for parts in (spans, logs):
            assert MARK not in past_503(partial(post, site.server.http, *parts, encoding=encoding)).text
            site.topics.send(export(parts, encoding), export(parts, encoding)[:-9])
    events = [run("leaky-1", 0, agent="leaky", prompt=MARK), run("leaky-2", 0, MARK), MARK.encode()]
    site.topics.send(*events, {"specversion": "1.0", "type": MARK, "subject": MARK, "data": MARK})
    assert MARK not in json.dumps(site.server.send(*events))

    for framework in FRAMEWORKS:
        settled(site, framework)
    eventually(
        lambda: site.server.counts("leaky") == {"runs": 3, "failure": 2, "injection": 2, "refusal": 2}, every=0.5
    )
    eventually(lambda: site.receiver.revocations("leaky") and site.topics.read(site.topics.decisions))
    eventually(lambda: len(site.topics.notes()) == 13, every=0.5)

    assert ("events", "spans") in columns_holding(site.database, "leaky")
    assert not columns_holding(site.database, MARK)
    for text in (
        site.server.log,
        site.server.http.get("/metrics").text,
        repr(site.receiver.attempts),
        repr([site.topics.read(topic) for topic in (site.topics.rejected, site.topics.decisions)]),
    ):
        assert MARK not in text


def columns_holding(database, text):
    found = set()
    for table in database.rows(
        """SELECT table, groupArray(name) AS names FROM system.columns WHERE database = currentDatabase() AND table IN (
            SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View') GROUP BY table"""
    ):
        tests = ", ".join(f"countIf(toString(`{name}`) ILIKE '%{text}%') AS `in {name}`" for name in table["names"])
        [counts] = database.rows(f"SELECT {tests} FROM {table['table']}")
        found |= {(table["table"], name) for name in table["names"] if counts[f"in {name}"]}
    return found
