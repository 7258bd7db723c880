import pytest

from tests.ladder.support import PROMOTE, RESTORE, REVOKE, TRUSTED, policy, token, tokens
from tests.support.events import at, event, run
from tygel.autonomy.decisions import Promoted
from tygel.ledger.audit import audit
from tygel.ledger.ledger import Ledger

HR, PAY = {"agent": "hr"}, {"agent": "pay"}
CLAIMS = ("integrity", "authorization", "effect")
ALL = "SELECT * FROM ledger"
# What someone who can write to the table, but lacks the key, puts in its place. Entry 4 revokes hr.
TAMPERINGS = {
    "an edit": ("SELECT * REPLACE (replace(data, 'a test', 'a joke') AS data) FROM ledger", "entry 4 was edited"),
    "another actor": ("SELECT * REPLACE (if(sequence = 4, 'ada', actor) AS actor) FROM ledger", "entry 4 was edited"),
    "another time": ("SELECT * REPLACE (time + (sequence = 4) AS time) FROM ledger", "entry 4 was edited"),
    "nonsense": ("SELECT * REPLACE (if(sequence = 4, '{', data) AS data) FROM ledger", "entry 4 was edited"),
    "a gap": (f"{ALL} WHERE sequence != 4", "entry 4 is missing"),
    "a lost start": (f"{ALL} WHERE sequence > 2", "entries 1 to 2 are missing"),
    "a reordering": (
        "SELECT * REPLACE (transform(sequence, [3, 4], [4, 3], sequence) AS sequence) FROM ledger",
        "order",
    ),
    "a repeat": (f"{ALL} UNION ALL {ALL} WHERE sequence = 4", "entry 4 is there twice"),
}


def rewrite(api, rows):
    api.database.run("CREATE TABLE rewritten AS ledger")
    api.database.run(f"INSERT INTO rewritten {rows}")
    api.database.run("EXCHANGE TABLES ledger AND rewritten")
    api.database.run("DROP TABLE rewritten SYNC")


def statuses(api, **query):
    report = api.read("/v1/audit", **query)
    return tuple(report[claim]["status"] for claim in CLAIMS)


@pytest.fixture
def api(new_api):
    api = new_api(policy(rest=TRUSTED + tokens(token("ada", "promote", agents=["hr"]))), now=10)
    id = api.decide(REVOKE, scope=PAY, revoke_to="shadow")["id"]
    api.decide(REVOKE, scope=HR, revoke_to="shadow")
    api.decide(RESTORE, trigger_ids=[id], resolution="accepted")
    return api


@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_tampering_is_found_and_then_nothing_else_is_proven(api, tampering):
    rows, finding = TAMPERINGS[tampering]
    rewrite(api, rows)
    report = api.read("/v1/audit")
    assert report["integrity"]["status"] == "failed"
    assert finding in "\n".join(report["integrity"]["findings"])
    assert "verified" not in statuses(api)
    assert api.get("/v1/ledger").status_code == 200


def test_a_truncation_shows_only_against_a_head_kept_elsewhere(api):
    head = api.read("/v1/audit")["head"]
    assert statuses(api, head=head)[0] == statuses(api, head=head.partition(":")[2])[0] == "verified"
    rewrite(api, f"{ALL} WHERE sequence < 4")
    assert statuses(api)[0] == "failed", "a running server remembers its own head"
    api.restart()
    for _ in range(3):
        api.decide(REVOKE, scope={"agent": f"filler-{api.ledger.book.sequence}"}, revoke_to="shadow")
    assert (statuses(api)[0], statuses(api, head=head)[0]) == ("verified", "failed")
    wrong_key = audit(Ledger(api.database, b"another key"), api.database)
    assert "not the key" in wrong_key.integrity.findings[0]


def test_a_forged_entry_raises_no_level_and_hides_no_cap(api):
    restored_hr = f"replace(replace(data, '{api.triggers[0].id}', '{api.triggers[1].id}'), 'pay', 'hr')"
    forged = f"SELECT * REPLACE (arrayJoin([4, 6]) AS sequence, {restored_hr} AS data) FROM ({ALL} WHERE sequence = 5)"
    rewrite(api, f"SELECT * FROM ({forged} UNION ALL {ALL}) ORDER BY sequence, type")
    api.restart()
    assert (api.gate(**HR), api.ledger.book.damaged) == ("shadow", [4, 6])


def test_a_changed_ledger_pages_once_and_stops_promotions_until_someone_has_looked(api):
    rewrite(api, TAMPERINGS["a gap"][0])
    api.restart()
    api.look(20)
    [alert] = api.ledger.book.standing.values()
    assert (alert.rule, alert.severity) == ("ledger-damaged", "critical")
    api.send(run("r1", 1, agent="pay"))
    assert alert.id in api.refused(PROMOTE, scope=PAY, level="capped_canary")
    api.decide(RESTORE, trigger_ids=[alert.id], resolution="accepted")
    api.restart()
    api.look(30)
    assert not api.ledger.book.standing


def test_a_whole_chain_proves_neither_authorization_nor_effect(api):
    assert statuses(api) == ("verified", "verified", "unproven")
    api.now = at(20)
    refused = [event("refusal", 10, run_id=agent, kind="autonomy") for agent in ("hr", "pay")]
    api.send(run("hr", 10), run("pay", 10, agent="pay"), *refused)
    api.look()
    assert statuses(api) == ("verified", "verified", "verified")

    for scope, authorization in ((HR, "verified"), (PAY, "failed")):
        promotion = Promoted(scope=scope, level="capped_canary", from_level="shadow", reason="past the API")
        api.ledger.append("ada", lambda _, made=promotion: [made])
        assert statuses(api)[:2] == ("verified", authorization)
