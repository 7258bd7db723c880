import base64
import json
from types import SimpleNamespace

import pytest

from tests.support.events import at, run
from tygel.intake.records import batch_of
from tygel.policy.model import Policy

GOOD = json.dumps(run("r", 0)).encode()
DATA = {"run_id": "r", "agent": "hr", "outcome": "success"}
ENVELOPE = {
    "specversion": "1.0",
    "type": "com.example.agent_run.v1",
    "source": "/hr",
    "id": "e-1",
    "time": run("", 0)["time"],
}


def batch(*values, headers=()):
    return batch_of([SimpleNamespace(topic="t", value=value, headers=headers) for value in values], Policy())


def test_poison_records_are_rejected_alone_with_reasons():
    result = batch(GOOD, b'{"a":', b"\xff", None, GOOD + GOOD, GOOD)
    assert result.accepted == 2
    assert [rejection.index for rejection in result.rejected] == [1, 2, 3, 4]
    assert all("invalid JSON" in rejection.reason for rejection in result.rejected)


@pytest.mark.parametrize(
    ("value", "accepted", "rejected"),
    [
        (json.dumps(run("r", 0), indent=2).encode(), 1, 0),
        (json.dumps(run("r", 0, "great"), indent=2).encode(), 0, 1),
        (b"\xef\xbb\xbf" + GOOD, 1, 0),
        (b"[%b,\n{},%b]" % (GOOD, GOOD), 2, 1),
        (b"%b\r\n{\n%b\n" % (GOOD, GOOD), 2, 1),
        (b'{"a":\n%b\r\n%b' % (GOOD, GOOD), 2, 1),
        (json.dumps([{**ENVELOPE, "data": data} for data in (DATA, "words", DATA)]).encode(), 2, 1),
        # This is valid protobuf too.
        (b'\n{"t' + b"x" * 116 + b'"\x03xxx', 0, 1),
        (b"[" + GOOD, 0, 1),
        (b"\n", 0, 1),
    ],
)
def test_a_record_may_hold_several_events_in_any_layout(value, accepted, rejected):
    result = batch(GOOD, value)
    assert result.accepted == 1 + accepted
    assert [rejection.index for rejection in result.rejected] == [1] * rejected


@pytest.mark.parametrize(
    ("value", "headers"),
    [
        ({**ENVELOPE, "data": DATA}, ()),
        ([{**ENVELOPE, "data": json.dumps(DATA)}], ()),
        ({**ENVELOPE, "data_base64": base64.b64encode(json.dumps(DATA).encode()).decode()}, ()),
        ({**ENVELOPE, "data": DATA}, [(f"ce_{name}", text.encode()) for name, text in ENVELOPE.items()]),
        (DATA, [("empty", None), *((f"ce_{name}", text.encode()) for name, text in ENVELOPE.items())]),
    ],
)
def test_a_cloudevents_envelope_supplies_what_its_data_leaves_out(value, headers):
    result = batch(json.dumps(value).encode(), headers=headers)
    assert result.events.to_pylist() == [{**DATA, "type": "agent_run", "id": "e-1", "time": at(0), "trace_id": None}]
    assert not result.unknown_fields


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": "words"}, "data: should be"),
        ({"data_base64": "å"}, "base64"),
        ({"data": DATA, "specversion": "0.3"}, "specversion"),
        ({"data": DATA, "type": "com.example.order"}, "type: should be one of"),
    ],
)
def test_a_bad_envelope_is_rejected_with_its_cause(change, cause):
    [rejection] = batch(json.dumps({**ENVELOPE, **change}).encode()).rejected
    assert cause in rejection.reason
