import json
from datetime import UTC, datetime

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.events import event, run, texts
from tygel.events.schema import field_kinds, fields_of, json_schema
from tygel.events.types import EVENT_TYPES
from tygel.events.validate import MAX_EVENT_BYTES, validate
from tygel.store.migrate import migrate
from tygel.store.writer import Writer

MARK = "MARKED-TEXT"
SAMPLES = {"text": "x", "number": 1.5, "flag": True, "time": "2027-01-02T10:00:00Z", "list": ["a", "b"]}


def complete(event_type):
    fields = {
        name: spec.choices[0] if spec.choices else SAMPLES[spec.kind] for name, spec in fields_of(event_type).items()
    }
    return {**fields, "type": event_type}


def test_every_field_of_every_type_is_stored(database):
    events = [complete(name) for name in EVENT_TYPES]
    migrate(database)
    Writer(database).write(validate(texts(events)).events)
    stored = {row["type"]: row for row in database.rows("SELECT * FROM events")}
    for sent in events:
        jsonschema.validate(sent, json_schema(sent["type"]))
        expected = {k: datetime.fromisoformat(v) if field_kinds()[k] == "time" else v for k, v in sent.items()}
        assert {name: stored[sent["type"]][name] for name in sent} == expected


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a":', "invalid JSON"),
        (b"\xff", "invalid JSON"),
        (b"{}{}", "invalid JSON"),
        (b"null", "should be a JSON object"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "nested more than 200"),
        (run("r", 0, note=MARK * MAX_EVENT_BYTES), "the limit is 65,536"),
        ({"time": "2027-01-02T10:00:00Z"}, "type: is required"),
        (event(MARK, 0), "type: should be one of agent_run"),
        (run("r", 0, outcome=MARK), "outcome: should be 'running'"),
        (run(None, 0), "run_id: is required"),
        (run("", 0), "run_id: should have at least 1"),
        (run("r", 0, task=MARK * 30), "task: should have at most 256"),
        (run("r", 0, tokens=-1), "tokens: should be greater than or equal to 0"),
        (run("r", 0, cost_usd=float("nan")), "cost_usd: should be a finite number"),
        (run("r", 0, duration_ms="12"), "duration_ms: should be a valid number"),
        (run("r", 0, verified="yes"), "verified: should be a valid boolean"),
        (event("incident", 0, kind="harm"), "needs run_id or agent"),
        *(
            ({**run("r", 0), "time": time}, "time: should be an RFC 3339 time")
            for time in ("2027", "2027-01-02T10:00:00", "2027-02-29T10:00:00Z", "0001-01-01T00:00:00Z", MARK)
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_event_is_rejected_alone_with_its_cause_and_without_its_text(bad, cause):
    batch = validate(texts([run("before", 0), bad, run("after", 0)]))
    [rejection] = batch.rejected
    assert (batch.accepted, rejection.index) == (2, 1)
    assert cause in rejection.reason
    assert MARK not in rejection.reason


@pytest.mark.parametrize(
    "time",
    ["2028-02-29t10:00:59z", "2028-02-29 11:00:59+01:00", "2028-02-29T10:00:59.000000999Z", "2028-02-29T10:00:60Z"],
)
def test_every_spelling_that_rfc_3339_allows_is_read(time):
    batch = validate(texts([{**run("r", 0), "time": time}]))
    assert batch.events["time"].to_pylist() == [datetime(2028, 2, 29, 10, 0, 59, tzinfo=UTC)]


def test_unknown_fields_are_counted_and_dropped():
    foreign = event("override", 0, run_id="r", task=MARK, **{f"say {MARK}": 1})
    batch = validate(texts([run("r", 0, promt_version=MARK, tenant=None), run("s", 0, promt_version=MARK), foreign]))
    assert batch.unknown_fields == {"promt_version": 2, "task": 1, "(not a plain name)": 1}
    assert MARK not in str(batch.events.to_pylist())


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.datetimes(timezones=st.just(UTC)).map(datetime.isoformat),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def damaged_events(draw):
    sample = complete(draw(st.sampled_from(list(EVENT_TYPES))))
    text = json.dumps({**sample, **draw(st.dictionaries(st.sampled_from(list(sample)), VALUES, max_size=2))}).encode()
    cut = draw(st.integers(0, len(text) * 8))
    return text if cut > len(text) else text[:cut] + draw(st.binary(max_size=3)) + text[cut + 1 :]


def test_whatever_is_accepted_can_be_stored(database):
    migrate(database)
    writer, accepted = Writer(database), []

    @settings(max_examples=60)
    @given(st.lists(damaged_events(), min_size=10, max_size=20))
    def check(events):
        batch = validate(events)
        assert batch.accepted + len(batch.rejected) == len(events)
        writer.write(batch.events)
        accepted.append(batch.accepted)

    check()
    assert database.value("SELECT count() FROM events") == sum(accepted) > 0
