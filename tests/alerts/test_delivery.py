"""What Tygel tells an Alertmanager, and when, on a clock that the test moves."""

import base64
import json
from datetime import datetime, timedelta

import pytest

from tests.support.api import Api
from tests.support.engine import only
from tests.support.events import hijack, run
from tygel.deliver.alertmanager import ALERTS_PER_REQUEST, LEASE, REPEAT_ENDS_FOR, RESEND_EVERY, Replica
from tygel.deliver.outbox import NotDelivered

RULE = "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow, team: people%s}"


class Pager:
    def __init__(self, api, receiver, url=None):
        self.api, self.receiver, self.rightful = api, receiver, True
        self.replica = Replica("alertmanager:1", url or receiver.url, lambda: self.rightful, lambda: api.now)

    def told(self, after=timedelta()):
        """The alerts that one turn sends."""
        self.api.now += after
        self.receiver.attempts.clear()
        self.replica.tell(self.api.ledger.book)
        return [alert for attempt in self.receiver.attempts for alert in json.loads(attempt.body)]

    def ended(self, alert):
        return datetime.fromisoformat(alert["endsAt"]) <= self.api.now


def breach(api, *agents):
    api.send(*(event for a in agents for event in (run(f"r-{a}", api.now, agent=a), hijack(f"r-{a}", api.now))))
    api.look()


def restore(api):
    api.decide("/v1/restorations", trigger_ids=[api.triggers[0].id], resolution="false_alarm")


@pytest.fixture
def api(database):
    api = Api(database, only(RULE % ""))
    breach(api, "hr")
    return api


def test_an_alert_is_sent_again_while_it_stands_and_ends_under_the_same_labels(api, new_receiver):
    pager, (trigger,) = Pager(api, new_receiver()), api.triggers
    (first,) = pager.told()
    assert first["labels"] == {
        **{"alertname": "TygelAutonomyRevoked", "rule": "hijacked", "kind": "blocker", "trigger_id": trigger.id},
        **{"agent": "hr", "environment": "production", "severity": "critical", "team": "people"},
    }
    assert {"level_change", "description", "suspects", "rollback_to", "restore", "runbook"} <= set(first["annotations"])
    assert pager.told() == []
    for pause in (RESEND_EVERY, 3 * LEASE):
        (again,) = pager.told(pause)
        assert (again["labels"], again["startsAt"], pager.ended(again)) == (first["labels"], first["startsAt"], False)

    api.restart(only(RULE % ", severity: warning"))
    restore(api)
    for pause in (timedelta(), RESEND_EVERY):
        (last,) = pager.told(pause)
        assert (last["labels"], pager.ended(last)) == (first["labels"], True)
    assert pager.told(REPEAT_ENDS_FOR) == []


def test_an_end_outlasts_an_outage_of_alertmanager_and_a_change_of_judge(api, new_receiver):
    pager = Pager(api, new_receiver())
    pager.told()
    restore(api)
    pager.receiver.statuses = [503]
    with pytest.raises(NotDelivered, match="503"):
        pager.told()
    assert list(map(pager.ended, pager.told(timedelta(hours=1)))) == [True]
    assert list(map(pager.ended, Pager(api, pager.receiver).told())) == [True]


def test_a_judge_that_may_have_been_replaced_says_nothing(api, new_receiver):
    pager = Pager(api, new_receiver())
    pager.rightful = False
    with pytest.raises(NotDelivered):
        pager.told()
    assert not pager.receiver.attempts


def test_a_storm_is_sent_whole_in_requests_of_bounded_size(api, new_receiver):
    breach(api, *(f"agent-{n}" for n in range(ALERTS_PER_REQUEST)))
    pager = Pager(api, new_receiver())
    assert {alert["labels"]["trigger_id"] for alert in pager.told()} == {trigger.id for trigger in api.triggers}
    assert len(pager.receiver.attempts) == 2


def test_a_login_in_the_address_is_used(api, new_receiver):
    receiver = new_receiver()
    Pager(api, receiver, receiver.url.replace("://", "://ada:p%40ss@")).told()
    assert receiver.attempts[0].headers["authorization"] == "Basic " + base64.b64encode(b"ada:p@ss").decode()
