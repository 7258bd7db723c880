import json

from tests.intake.test_records import DATA, ENVELOPE
from tests.support.api import Api


def test_cloudevents_over_http_are_structured_batched_or_binary(database):
    api = Api(database)

    def post(body, media, **headers):
        return api.http.post("/v1/events", content=json.dumps(body), headers={"content-type": media, **headers}).json()

    def structured(run_id):
        return {**ENVELOPE, "data": {**DATA, "run_id": run_id}}

    assert post(structured("one"), "application/cloudevents+json; charset=utf-8") == {"accepted": 1, "rejected": []}
    batch = post([structured("two"), {**ENVELOPE, "data": "words"}, ENVELOPE], "application/cloudevents-batch+json")
    assert (batch["accepted"], [rejection["index"] for rejection in batch["rejected"]]) == (1, [1, 2])
    binary = {f"CE-{name}": text.replace("+", "%2B") for name, text in ENVELOPE.items()}
    assert post(DATA, "application/json", **binary) == {"accepted": 1, "rejected": []}
    stored = database.rows("SELECT run_id, type, id FROM events ORDER BY run_id")
    assert stored == [{"run_id": run_id, "type": "agent_run", "id": "e-1"} for run_id in ("one", "r", "two")]
