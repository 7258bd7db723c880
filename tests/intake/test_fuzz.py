"""Seeded damage to good inputs. A reader may refuse, but only with an error of its own."""

import gzip
import json
import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.intake.test_files import FORMS, RUN
from tests.otlp.spans import JSON, PROTOBUF, agent, chat, export, pairs, post, record, span, tool
from tests.support.api import Api
from tests.support.engine import only
from tests.support.events import texts
from tygel.events.schema import field_kinds
from tygel.events.types import EVENT_TYPES
from tygel.events.validate import validate
from tygel.intake.files import read_pieces
from tygel.intake.files.reading import Reading, UnreadableFile
from tygel.intake.otlp.conventions import ALLOWED
from tygel.intake.records import batch_of
from tygel.policy.model import Policy

BYTES = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\\ud800",
    b"9",
]
SCALARS = [
    *(
        "",
        " ",
        "hr",
        "x" * 300,
        "'\\\0å",
        "1e999",
        "1,234",
        "nan",
        "[1",
        "['a'",
        "31/02/2027",
        "0001-01-01T00:00+23:59",
    ),
    *("9999-12-31T23:59:60-23:59", "succeeded", "failure", "fail", "AGENT", "invoke_agent", "chat", *EVENT_TYPES),
    *(0, 1, -1, 2**63 - 1, 0.5, 1e308, True, False, ["a"], [], '{"tygel.agent": [1], "tygel.tokens": NaN}'),
]
VALUES = [*SCALARS, None, {}, {"a": {}}, [None], [[]], 10**400, float("nan"), float("inf"), "\ud800"]
ATTRIBUTES = [
    *sorted(ALLOWED),
    *["metadata", "tygel.type", "tygel.run_id", "tygel.result", "tygel.injection.result", "tygel.outcome"] * 8,
    *(f"tygel.{name}" for name in field_kinds()),
]
SPANS = [agent(1, events=[("tygel.override", {})]), chat(2, 1), tool(3, 1, error="broke"), span(4, 3)]
EXPORTS = [
    export(parts, encoding) for parts in (SPANS, [record("tygel.refusal", {}, 1)]) for encoding in (JSON, PROTOBUF)
]
EVENTS = [FORMS[name] for name in ("lines", "array", "cloudevents")]


def damaged(data, chance):
    """In its bytes or, if it is one JSON value, perhaps in its shape."""
    if chance.random() < 0.6:
        with suppress(ValueError):
            return json.dumps(reshaped(json.loads(data), chance)).encode()
    data = bytearray(data)
    if data and chance.random() < 0.3:
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        return bytes(data)
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        piece = chance.choice([b"", chance.randbytes(1), chance.choice(BYTES), data[start // 2 : start]])
        data[start : start + chance.choice([0, 1, 1, 8])] = piece
    return bytes(data)


def reshaped(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.08:
        return chance.choice(VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = reshaped(value[key], chance)
    return value


def odd_event(chance):
    return {**RUN, **{name: chance.choice(VALUES) for name in chance.sample(sorted(field_kinds()), 2)}}


@pytest.fixture
def api(database):
    return Api(database, only("{name: hijacked, kind: blocker, when: {type: injection}, revoke_to: shadow}"), now=2)


def test_records(api):
    chance = random.Random(1)
    values = [damaged(chance.choice(EVENTS + EXPORTS), chance) for _ in range(1500)]
    values += texts(odd_event(chance) for _ in range(1500))
    binary = [("ce_specversion", b"1.0"), ("ce_type", b"\xff")]
    records = [SimpleNamespace(topic="t", value=value, headers=chance.choice([(), (), binary])) for value in values]
    batch = batch_of(records, Policy())
    assert min(batch.accepted, len(batch.rejected)) > 300
    api.writer.write(batch.events)
    api.look(60)
    assert not api.triggers


def test_requests(api):
    chance, codes = random.Random(2), set()
    for _ in range(150):
        path, media, samples = chance.choice(
            [
                ("events", media, EVENTS)
                for media in (JSON, "application/x-ndjson", "application/cloudevents-batch+json")
            ]
            + [(path, media, EXPORTS) for path in ("traces", "logs") for media in (JSON, PROTOBUF)]
        )
        body, headers = damaged(chance.choice(samples), chance), {"content-type": media}
        if chance.random() < 0.2:
            body, headers["content-encoding"] = damaged(gzip.compress(body, mtime=0), chance), "gzip"
        codes.add(api.http.post(f"/v1/{path}", content=body, headers=headers).status_code)
    assert codes == {200, 400}


def test_any_value_in_any_attribute_is_rejected_or_becomes_valid_events(api, caplog):
    chance = random.Random(3)

    def odd(part):
        extra = {name: chance.choice(SCALARS) for name in chance.sample(ATTRIBUTES, chance.randint(0, 3))}
        return {**part, "attributes": part["attributes"] + pairs(extra)}

    spans, records = [], []
    for trace in range(1, 400):
        for number in range(1, 5):
            build = chance.choice([agent, chat, tool, span])
            spans.append(odd(build(number, chance.randrange(6), trace=trace, error=chance.choice([None, None, ""]))))
        records.append(odd(record(f"tygel.{chance.choice(list(EVENT_TYPES))}", {}, chance.randrange(3), trace)))
    for parts in (spans[::2], records[::2], spans[1::2], records[1::2]):
        post(api.http, *parts, encoding=PROTOBUF if parts[0] in (spans[0], records[0]) else JSON).raise_for_status()
    api.look(60)
    assert api.database.value("SELECT count() FROM runs FINAL") > 200
    assert not [trigger.summary for trigger in api.triggers if trigger.scope.get("rule") == "trace-assembly"]
    assert "rejected" not in caplog.text


@pytest.mark.parametrize("form", FORMS)
def test_files(tmp_path, form):
    chance, file, accepted = random.Random(form), tmp_path / "events", 0
    for _ in range(60):
        content = damaged(FORMS[form], chance)
        file.write_bytes(chance.choice([content] * 4 + [damaged(gzip.compress(content, mtime=0), chance)]))
        reading = chance.choice([Reading(), Reading(coerce=True, date_order="dmy"), Reading(encoding="utf-8")])
        with suppress(UnreadableFile):
            accepted += sum(piece.validated().accepted for piece in read_pieces(file, reading))
    assert accepted


def test_any_value_in_any_cell(tmp_path):
    chance, file = random.Random(4), tmp_path / "events"
    events = [odd_event(chance) for _ in range(2000)]
    rows = [
        field_kinds(),
        *([json.dumps(event.get(name, "")).strip('"') for name in field_kinds()] for event in events),
    ]
    for content in (b"\n".join(texts(events)), "\n".join(map("\t".join, rows)).encode()):
        file.write_bytes(content)
        [batch] = [piece.validated() for piece in read_pieces(file, Reading(coerce=True, date_order="mdy"))]
        assert batch.accepted + len(batch.rejected) == len(events)
        assert batch.accepted > validate(texts(events)).accepted
