import gzip
import json
import tracemalloc
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tygel.intake.files import read_pieces
from tygel.intake.files.reading import BadOption, Reading, UnreadableFile, pairs, translations

TIME = datetime(2027, 1, 2, 10, 0, 8, tzinfo=UTC)
RUN = {"type": "agent_run", "time": "2027-01-02T10:00:08Z", "run_id": "r-1", "agent": "hr", "outcome": "success"}
RUNS = [{**RUN, "cost_usd": 0.25, "task": 'å "q", \\'}, {**RUN, "run_id": "007", "verified": True, "tokens": 1200}]
LINES = "".join(json.dumps(run) + "\n" for run in RUNS)
CSV = (
    "type,time,run_id,agent,outcome,cost_usd,task,verified,tokens\n"
    'agent_run,2027-01-02T10:00:08Z,r-1,hr,success,0.25,"å ""q"", \\",,\n'
    "agent_run,2027-01-02T10:00:08Z,007,hr,success,,,true,1200\n"
)
SPREADSHEET = (
    "\ufeffAgent runs, January\r\n;;;\r\n"
    "Time;Run ID;AGENT;Outcome;costUsd;Task;Verified;Tokens;\r\n\r\n"
    '2027-01-02 11:00:08+01:00;r-1; hr ;Success;0,25;"å ""q"", \\";;;\r\n;;;;;;;;\r\n'
    "Sat, 02 Jan 2027 10:00:08 GMT;007;hr;SUCCESS;;NULL;TRUE;1.200;\r\n"
)
STOCKHOLM = ZoneInfo("Europe/Stockholm")


@pytest.fixture
def read(tmp_path):
    def read(content, name="f", **reading):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        events, rejects = [], {}
        for piece in read_pieces(file, Reading(**reading)):
            batch = piece.validated()
            events += [{k: v for k, v in row.items() if v is not None} for row in batch.events.to_pylist()]
            rejects |= {piece.lines[r.index]: r.reason for r in batch.rejected}
        return events, rejects

    return read


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def one_cell(field, cell, delimiter=","):
    row = {**RUN, field: f'"{cell}"'}
    return f"{delimiter.join(row)}\n{delimiter.join(row.values())}\n"


FORMS = {
    "lines": LINES.encode(),
    "lines from Windows": ("\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n")).encode(),
    "lines that end in CR": LINES.replace("\n", "\r").encode(),
    "other case": LINES.replace('"type"', '"Type"').replace("success", "SUCCESS").replace("Z", "+0000").encode(),
    "array": json.dumps(RUNS).encode(),
    "pretty array": json.dumps(RUNS, indent=2).encode(),
    "pretty objects": "\n".join(json.dumps(run, indent=2) for run in RUNS).encode(),
    "cloudevents": "\n".join(json.dumps({"specversion": "1.0", "data": run}) for run in RUNS).encode(),
    "csv": CSV.encode(),
    "Excel's Unicode text": SPREADSHEET.replace(";", "\t").encode("utf-16-le"),
    "lines from PowerShell": ("\ufeff" + LINES).encode("utf-16-be"),
    "spreadsheet": SPREADSHEET.encode(),
    "parquet": parquet(
        time=pa.array([TIME] * 2, pa.timestamp("ns", "Europe/Stockholm")),
        run_id=[b"r-1", b"007"],
        agent=pa.array(["hr"] * 2).dictionary_encode(),
        outcome=["success"] * 2,
        cost_usd=[0.25, None],
        task=[RUNS[0]["task"], None],
        verified=[None, True],
        tokens=[None, 1200],
    ),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(read, form, pack):
    assert read(pack(FORMS[form])) == ([{**run, "time": TIME} for run in RUNS], {})


@pytest.mark.parametrize(
    ("cell", "reading"),
    [
        ("2027-01-02 10:00:08 UTC", {}),
        ("2027-01-02 11:00:08+01", {}),
        ("2027-01-02 11:00:08 GMT+1", {}),
        ("20270102T100008Z", {}),
        ("2027-01-02T11:00:08+01:00[Europe/Stockholm]", {}),
        ("2027-01-02 11:00:08.000 Europe/Stockholm", {"timezone": UTC}),
        ("2027-01-02 11:00:08 +0100 CET", {}),
        ("Sat Jan 02 2027 11:00:08 GMT+0100 (Central European Standard Time)", {}),
        ("02/Jan/2027:10:00:08 +0000", {}),
        ("Jan 2, 2027 @ 10:00:08.000", {"timezone": UTC}),
        ("2027-01-02 11:00:08 CET", {"timezone": STOCKHOLM}),
        ("2027-01-02 11.00.08", {"timezone": STOCKHOLM}),
        ("1798884008", {}),
        ("1798884008000", {}),
        ("1798884008000000000", {}),
        ("2027-01-02 11:00:08", {"timezone": STOCKHOLM}),
        ("2027/01/02 11:00:08", {"timezone": STOCKHOLM}),
        ("02.01.2027 11:00:08", {"timezone": STOCKHOLM}),
        ("Jan 2, 2027 10:00:08 AM", {"timezone": UTC}),
        ("46389.416759259", {"timezone": UTC}),
        ("2/1/2027 10:00:08", {"timezone": UTC, "date_order": "dmy"}),
        ("1/2/27 10:00:08 AM", {"timezone": UTC, "date_order": "mdy"}),
    ],
)
def test_spellings_of_time(read, cell, reading):
    assert [event["time"] for event in read(one_cell("time", cell), **reading)[0]] == [TIME]


@pytest.mark.parametrize(
    ("field", "cell", "reading", "named"),
    [
        ("time", "2027-01-02 10:00:08", {}, "--timezone"),
        ("time", "2027-01-02 10:00:08 CST", {}, "--timezone"),
        ("time", "2027-01-02 10:00 PST", {"timezone": STOCKHOLM}, "another zone"),
        ("time", "2027-10-31 02:30:00", {"timezone": STOCKHOLM}, "came twice"),
        ("time", "01/02/2027 10:00Z", {}, "--date-order"),
        ("time", "13/02/2027 10:00Z", {"date_order": "mdy"}, "RFC 3339"),
        ("time", "2027", {"timezone": UTC}, "RFC 3339"),
        ("time", "2027-01-02 10:00:08 Europe/Atlantis", {"timezone": UTC}, "RFC 3339"),
        ("time", "10:00:08", {"timezone": UTC}, "RFC 3339"),
        ("tokens", "1,234", {}, "--decimal"),
        ("tokens", "1.234", {}, "--decimal"),
        ("tokens", "1,5", {"decimal": "."}, "valid number"),
        ("tokens", "-4", {}, "greater than"),
        ("tokens", "NaN", {}, "valid number"),
    ],
)
def test_what_is_open_to_doubt_is_not_guessed(read, field, cell, reading, named):
    events, rejects = read(one_cell(field, cell, ";"), **reading)
    assert not events
    assert named in rejects[2]
    assert cell not in rejects[2].replace("2027-01-02T10:00:00Z", "")


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [
        ("1.234", None, 1.234),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1 234,5", None, 1234.5),
        ("1E3", None, 1000),
    ],
)
def test_spellings_of_numbers(read, cell, decimal, number):
    assert read(one_cell("tokens", cell), decimal=decimal)[0][0]["tokens"] == number


@pytest.mark.parametrize("cell", ['[""a"", ""b""]', "['a','b']", "{a,b}", "a; b"])
def test_spellings_of_lists(read, cell):
    content = f'type,time,run_id,missing_evidence\nrefusal,{RUN["time"]},r,"{cell}"\n'
    assert read(content)[0][0]["missing_evidence"] == ["a", "b"]


@pytest.mark.parametrize("cell", ["2 Jan 2027 11:07:08.25 +0100", "Jan 2, 2027 3:37:08.250 PM +05:30"])
def test_a_time_in_words_keeps_its_minutes_and_fractions(read, cell):
    [event], _ = read(one_cell("time", cell))
    assert event["time"] == TIME.replace(minute=7, microsecond=250_000)


def test_json_values_keep_their_types_without_a_flag(read):
    content = json.dumps({**RUN, "time": 1798884008}) + "\n" + json.dumps({**RUN, "run_id": 7, "tokens": "12"})
    events, rejects = read(content)
    assert not events
    assert "--coerce" in rejects[1]
    assert read(content, coerce=True) == (
        [{**RUN, "time": TIME}, {**RUN, "time": TIME, "run_id": "7", "tokens": 12}],
        {},
    )


@pytest.mark.parametrize(
    "content",
    [
        "id,Created At,status,usage.n,prompt\n7,2027-01-02T10:00:08Z,OK,3,a secret\n",
        '{"id":7,"created_at":"2027-01-02T10:00:08Z","status":"ok","usage":{"n":3},"prompt":"a secret"}',
    ],
)
def test_own_names_are_mapped(read, content):
    columns = pairs("--map", ["run_id=id", "time=created_at", "outcome=status", "tokens=usage.n"], "")
    constants = {"agent": "hr", "type": "agent_run"}
    found = read(content, columns=columns, constants=constants, values=translations(["outcome:ok=success"]))
    assert found == ([{**RUN, "time": TIME, "run_id": "7", "tokens": 3}], {})


def test_a_misspelt_field_in_a_flag_gets_the_nearest_name():
    with pytest.raises(BadOption, match="did you mean `outcome`"):
        pairs("--map", ["outcom=status"], "")


def test_places_are_real_lines_and_rows(read):
    good, row = json.dumps(RUN), ",".join(RUN.values())
    assert list(read(f"{good}\n\n{{\n{good}\n[]\n")[1]) == [3, 5]
    assert list(read(f'[\n{good},\n\n{{"a":\n1}},\n{good}, 7]')[1]) == [4, 6]
    events, rejects = read(f'Title\n{",".join(RUN)},task\n{row},"two\nlines"\n\n{row}\n{row},"a"b\n{row},a,b\n{row},\n')
    assert (len(events), list(rejects)) == (2, [6, 7, 8])
    table = parquet(time=[TIME] * 40_000, type=["heartbeat"] * 40_000, agent=["hr"] * 39_999 + [None])
    assert read(table)[1] == {40_000: "agent: is required"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(LINES.encode())[:-9], "gzip data is damaged"),
        (FORMS["parquet"][:-9], "damaged or unsupported Parquet"),
        (json.dumps(RUNS)[:-9], "ends before"),
        (CSV + 'agent_run,"open\nmore\n', "f:4: a quote"),
        ("# January\n\n" + json.dumps(RUNS, indent=0), "begins on line 3"),
        (CSV.encode("cp1252"), "--encoding"),
        (CSV.encode("utf-16-le"), "--encoding"),
        (json.dumps({"events": RUNS}), "jq .events"),
        (json.dumps({"meta": [{"name": "type"}], "data": RUNS}, indent=1), "jq .data"),
        ("a,b\n1,2\n", "--map"),
        ("agent,outcome\nhr,success\n", "--map time="),
        ("time,Run ID,run_id\n", "two columns"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_named(read, encoding):
    assert read(CSV.encode(encoding), encoding=encoding) == read(CSV)


@pytest.mark.parametrize("layout", ["{0}\n{1}\n{0}", "[{0},\n{1},\n{0}]"])
def test_one_huge_event_is_rejected_alone_in_bounded_memory(read, layout):
    content = gzip.compress(layout.format(json.dumps(RUN), json.dumps({"text": "x" * 60_000_000})).encode(), 1)
    tracemalloc.start()
    events, rejects = read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(events), list(rejects)) == (2, [2])
    assert "limit" in rejects[2]
    assert peak < 20_000_000
