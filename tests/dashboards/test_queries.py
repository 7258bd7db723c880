"""Every ClickHouse query of every dashboard, run on the simulated demo fleet."""

import re
from datetime import timedelta

import pyarrow as pa
import pytest

from dashboards.expand import queries
from tests.support.engine import Engine
from tests.support.events import at, event, hijack, run, stamp
from tests.support.server import ROOT
from tygel.events.types import CONFIGURATION_KEYS
from tygel.simulate import demo
from tygel.simulate.scenario import Stage, dated
from tygel.store.database import Database
from tygel.store.migrate import migrate

SQL = [asked for asked in queries() if asked.is_sql]
ODD_NAMES = ["a\\", "x' OR 1=1 --", "$__fromTime ${agent} 100% + å <b>", "a\\') OR ('1' = '1"]
# The column types that the plugin turns into Grafana's own, and not into JSON or an error.
PLUGIN_READS = re.compile(
    r"LowCardinality\(String\)|(Nullable\()?(String|Bool|(U?Int|Float)(8|16|32|64)|DateTime.*)\)?"
    r"|SimpleAggregateFunction\(\w+, DateTime64.*"
)
NOW = at(86_400)
SINCE, UNTIL = NOW - timedelta(days=1), NOW + timedelta(minutes=5)


@pytest.fixture(scope="module")
def fleet(engine_folder):
    database = Database.embedded(engine_folder, "dashboards")
    engine, now = Engine(database, demo.POLICY), NOW.timestamp()
    engine.now = UNTIL
    engine.send(*map(dated, demo.story(Stage(now - demo.HISTORY, now, UNTIL.timestamp(), demo.SEED))))
    engine.send(*(run(f"odd-{name}", NOW, agent=name) for name in ODD_NAMES), hijack(f"odd-{ODD_NAMES[2]}", NOW))
    engine.send(*(run(f"gap-{hours}", NOW - timedelta(hours=hours), agent="gappy") for hours in (1, 3)))
    engine.send(*[event("refusal", NOW, run_id="gap-1", policy_rule=rule) for rule in ("twice", "twice", "once")])
    engine.send(event("refusal", NOW, run_id="never-reported"))
    engine.send(*controlled(), *evaluated(), *delegated())
    engine.look()
    later = UNTIL + timedelta(minutes=5)
    engine.now = later
    engine.send(event("action", later, run_id=f"odd-{ODD_NAMES[2]}", tool="mail", effect="write"))
    engine.look()
    engine.look(later + timedelta(minutes=5))
    yield database
    database.run("DROP DATABASE dashboards SYNC")
    database.close()


def controlled():
    """One of each thing that the human control board shows."""
    tomorrow = stamp(NOW + timedelta(days=1))
    asked = {"run_id": "c-1", "approver": "human:a", "expires_at": tomorrow}
    return [
        run("c-1", NOW, agent="controlled"),
        event("mandate", NOW, run_id=ODD_NAMES[3], tools=["pay"], tenants=["nordic"], expires_at=tomorrow),
        event("approval", NOW, intent_hash="h-1", decision_ms=900, **asked),
        event("approval", NOW, intent_hash="h-2", decision="pending", **asked),
        event("action", NOW + timedelta(seconds=1), run_id="c-1", tool="pay", effect="write", intent_hash="h-3"),
        event("incident", NOW, kind="outage", agent="controlled", recovered_at=stamp(NOW + timedelta(minutes=2))),
    ]


def delegated():
    """A tree, a cycle, two runs whose parent never reported, and a run with too many children."""
    parents = {"root": None, "left": "root", "right": "root", "leaf": "left", "nephew": "right"}
    parents |= {"yin": "yang", "yang": "yin", "orphan": "lost", "twin": "lost"}
    parents |= {"crowd": None, **{f"crowd-{n}": "crowd" for n in range(120)}}
    runs = [run(run_id, NOW, agent="delegating", parent_run_id=parent) for run_id, parent in parents.items()]
    return [*runs, *runs, event("override", NOW, run_id="leaf", reviewer="human:a")]


def evaluated():
    results = [("a", "pass"), ("b", "pass"), ("b", "fail"), ("c", "invalid"), ("d", "invalid"), ("d", "pass")]
    suite = {"agent": "support-triage", "prompt_version": "p-9", "suite": "boards", "suite_revision": "1"}
    return [event("evaluation", NOW, case=c, result=r, attempt=n, **suite) for n, (c, r) in enumerate(results)]


def answer(database, asked, **values):
    return database.table(sql_of(asked, **values))


def sql_of(asked, **values):
    one_agent = {"agent": "support-triage"} if asked.board["uid"] == "tygel-agent" else {}
    return asked.expanded(SINCE, UNTIL, {"run": ODD_NAMES[3]} | one_agent | values)


def panel(uid, title):
    return next(asked for asked in SQL if (asked.board["uid"], asked.title) == (f"tygel-{uid}", title))


def is_number(column):
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


@pytest.mark.parametrize("asked", SQL, ids=str)
def test_a_query_has_rows_of_the_shape_that_its_panel_needs(fleet, asked):
    table = answer(fleet, asked)
    assert table.num_rows
    for column in fleet.rows(f"DESCRIBE ({sql_of(asked)})"):
        assert PLUGIN_READS.fullmatch(column["type"]), column
    match asked.kind:
        case "timeseries":
            assert table.column_names == ["step", "series", "value"]
            assert is_number(table["value"])
            assert table["step"].to_pylist() == sorted(table["step"].to_pylist())
            assert 1 <= len(set(table["series"].to_pylist())) <= 10
            assert "" not in table["series"].to_pylist()
        case "stat":
            assert table.shape == (1, 1)
            assert is_number(table[0])
            assert table[0][0].is_valid
        case "annotation":
            assert table.column_names == ["time", "text"]
            assert pa.types.is_timestamp(table["time"].type)
            assert not any("<" in text for text in table["text"].to_pylist())
        case "variable":
            assert table.num_columns == 1
        case _:
            (shown,) = (p for p in asked.board["panels"] if p["title"] == asked.title and p["type"] == "table")
            assert {o["matcher"]["options"] for o in shown["fieldConfig"]["overrides"]} <= set(table.column_names)


def test_an_empty_store_shows_no_figure(database):
    migrate(database)
    assert [asked.title for asked in SQL if answer(database, asked).num_rows] == ["Controls"]
    assert set(answer(database, panel("control", "Controls"))["Status"].to_pylist()) == {"not measured"}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_variable_stays_text(fleet, name):
    rows = answer(fleet, panel("drift", "Side by side"), agent=name, by=name).to_pylist()
    assert [(row["Value"], row["Runs"]) for row in rows] == [(name, 1)]


def test_no_query_takes_a_variable_in_any_other_way():
    for asked in SQL:
        variables = {variable["name"]: "'\\marker" for variable in asked.board["templating"]["list"]}
        sql = asked.expanded(SINCE, UNTIL, variables).replace("decodeURLComponent('%27%5Cmarker')", "")
        assert "marker" not in sql, asked


def test_the_drift_board_shows_which_prompt_is_worse(fleet):
    rows = answer(fleet, panel("drift", "Side by side"), agent="support-triage").to_pylist()
    recount = fleet.rows(
        "SELECT toString(concat(agent, ' ', prompt_version)) AS prompt, count() AS n, "
        "avg(outcome = 'failure') AS rate FROM runs FINAL "
        "WHERE agent = 'support-triage' GROUP BY prompt ORDER BY rate DESC"
    )
    assert [(row["Value"], row["Runs"], row["Failed"]) for row in rows] == [tuple(row.values()) for row in recount]
    assert rows[0]["Value"] == "support-triage p-8"


@pytest.mark.parametrize(
    ("run_id", "chain"),
    [
        *((run_id, ["leaf", "leaf", "left", "nephew", "right", "root"]) for run_id in ("root", "leaf")),
        ("yin", ["yang", "yin"]),
        ("orphan", ["orphan", "twin"]),
    ],
)
def test_the_timeline_is_of_the_whole_chain(fleet, run_id, chain):
    rows = answer(fleet, panel("control", "Timeline"), run=run_id).to_pylist()
    assert [(row["Run"], row["Agent"], row["Chain"]) for row in rows] == [(r, "delegating", "whole") for r in chain]


def test_a_timeline_says_when_it_leaves_runs_out(fleet):
    rows = answer(fleet, panel("control", "Timeline"), run="crowd-99").to_pylist()
    assert (len(rows), {row["Chain"] for row in rows}) == (100, {"in part"})
    assert {"crowd", "crowd-99"} <= {row["Run"] for row in rows}


def test_an_evaluation_case_fails_if_any_attempt_does(fleet):
    (row,) = (row for row in answer(fleet, panel("agent", "Evaluations")).to_pylist() if row["Suite"] == "boards@1")
    assert [row[column] for column in ("Result", "Passed", "Failed", "Invalid")] == ["failed", 2, 1, 1]


def test_the_docs_list_every_view_that_a_panel_reads_with_all_its_columns(fleet):
    rows = re.findall(r"(?m)^\| `(v_\w+)(.*?)` \|.*?\|(.*)$", (ROOT / "docs/dashboards.md").read_text())
    read = {view for asked in SQL for view in re.findall(r"(?:FROM|JOIN) (\w+)", asked.text)}
    assert read <= {view for view, _, _ in rows}
    for view, parameters, said in rows:
        arguments = re.sub(r"\w+", lambda name: f"{name[0]} = '2027-01-01 00:00:00'", parameters)
        columns = {*re.findall(r"`(\w+)`", said), *(CONFIGURATION_KEYS if "configuration's keys" in said else ())}
        assert set(fleet.table(f"SELECT * FROM {view}{arguments} LIMIT 0").column_names) == columns, view


def test_time_without_runs_is_a_gap_and_not_a_zero(fleet):
    first, *between, last = answer(fleet, panel("agent", "Failed"), agent="gappy")["value"].to_pylist()
    assert (first, set(between), last) == (0, {None}, 0)


def test_an_agent_that_is_not_scanned_shows_no_count_of_hijacks(fleet):
    assert answer(fleet, panel("threats", "Runs hijacked"), agent="gappy")["Value"].to_pylist() == [None]


def test_events_count_once_and_for_their_runs_agent(fleet):
    rows = fleet.rows(
        "SELECT toString(agent) AS whose "
        f"FROM v_events(type = 'refusal', since = {SINCE.timestamp():.0f}, until = {UNTIL.timestamp():.0f}) "
        "WHERE run_id IN ('gap-1', 'never-reported') ORDER BY run_id"
    )
    assert [row["whose"] for row in rows] == ["gappy", "gappy", "(unattributed)"]
