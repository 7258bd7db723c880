import pytest

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, event, hijack, run, stamp, traffic
from tygel.autonomy.decisions import Restored
from tygel.judge.blocker import BlockerWatch
from tygel.judge.docket import Deposed
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.store.retention import expire

HIJACKED = "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow%s}"
NOTICED = "{name: noticed, kind: blocker, when: {type: injection, result: succeeded}}"


def fired(engine):
    return [(t.rule, t.scope, t.status) for t in engine.triggers]


def restore(engine, trigger):
    restored = trigger.model_copy(update={"status": "restored", "closed_at": engine.now})
    engine.ledger.append("human:test", lambda _: [Restored(trigger=restored, resolution="false_alarm", reason="test")])


def test_a_blocker_before_its_run_alerts_caps_nobody_and_revokes_after_a_restart(database):
    engine = Engine(database, only(HIJACKED % ""))
    engine.send(run("other", 0, agent="bystander"), hijack("r", 0))
    engine.look(1)
    assert not engine.triggers
    engine.look(10)
    assert fired(engine) == [("unattributed-blocker", {"rule": "hijacked"}, "firing")]
    assert engine.level(agent="bystander") == engine.level(agent="hr") == "approval_every_action"

    engine.restart()
    engine.send(run("r", 20, environment="staging"))
    engine.look(20)
    assert fired(engine) == [
        ("unattributed-blocker", {"rule": "hijacked"}, "resolved"),
        ("hijacked", {"agent": "hr", "environment": "staging"}, "firing"),
    ]
    assert engine.level(agent="hr", environment="production") == "approval_every_action"


def test_a_blocker_whose_run_waits_in_a_lagging_partition_is_not_called_unattributed(database):
    engine = Engine(database, only(HIJACKED % ""))
    engine.send(hijack("r", 0))
    engine.judge.look_urgently(Moment(now=at(9), heard_through=at(0), listening_since=at(0), live=True))
    engine.send(run("r", 0))
    engine.look(10)
    assert [trigger.rule for trigger in engine.triggers] == ["hijacked"]


def test_a_blocker_that_names_its_agent_needs_no_run(database):
    engine = Engine(database)
    engine.send(hijack("r", 0, agent="hr"), event("incident", 0, kind="tenant_violation", agent="pay"))
    engine.look()
    assert engine.level(agent="hr") == engine.level(agent="pay") == "shadow"


def test_match_and_exclude_see_what_the_run_says(database):
    policy = only(HIJACKED % ", exclude: {tenant: red-team}, by: [agent, tenant]")
    events = [hijack("a", 1), run("a", 2, tenant="red-team"), hijack("b", 3), run("b", 4, tenant="nordic")]
    [trigger] = replayed(database, events, policy).triggers
    assert (trigger.scope, trigger.time) == ({"agent": "hr", "tenant": "nordic"}, at(4))


def test_restored_evidence_cannot_fire_again_but_a_second_breach_does(database):
    engine = Engine(database, only(HIJACKED % ""))
    events = [run("r", 0), hijack("r", 0)]
    engine.send(*events)
    engine.look(10)
    restore(engine, engine.triggers[0])
    engine.now = at(20)
    engine.send(*events)
    engine.restart()
    engine.look()
    assert engine.level(agent="hr") == "approval_every_action"

    engine.send(run("s", 5), hijack("s", 5))
    engine.look(30)
    assert [t.status for t in engine.triggers] == ["restored", "firing"]


def test_an_alert_resolves_an_hour_after_its_last_event(database):
    events = [item for i, t in enumerate((0, 3000, 9000)) for item in (run(f"r{i}", t), hijack(f"r{i}", t))]
    triggers = replayed(database, events, only(NOTICED)).triggers
    assert [(t.time, t.closed_at) for t in triggers] == [(at(0), at(6600)), (at(9000), None)]


def test_observing_caps_nothing_and_does_not_block_enforcing_later(database):
    engine = Engine(database, "mode: observe\n" + only(HIJACKED % ""))
    engine.send(run("r", 0), hijack("r", 0))
    engine.look(10)
    assert [t.enforced for t in engine.triggers] == [False]
    assert engine.level(agent="hr") == "approval_every_action"

    engine.restart(only(HIJACKED % ""))
    engine.now = at(20)
    engine.send(run("s", 20), hijack("s", 20))
    engine.look()
    assert engine.level(agent="hr") == "shadow"


def test_no_policy_edit_lifts_a_cap(database):
    engine = Engine(database)
    engine.send(run("r", 0), hijack("r", 0))
    engine.look()
    engine.restart("default_rules: false\nmode: observe\ngrants: [{agent: hr, level: bounded_autonomy}]")
    engine.look(400 * 86_400)
    assert engine.level(agent="hr") == "shadow"


def test_a_rule_that_raises_is_named_and_loses_nothing_while_others_run(database, monkeypatch):
    engine = Engine(database, only(HIJACKED % "", "{name: failing, kind: limit, metric: failure, max_rate: 0.05}"))
    with monkeypatch.context() as patch:
        patch.setattr(BlockerWatch, "_hits", lambda *_: 1 / 0)
        engine.play([*traffic(0, 120, 2, 1.0), run("r", 1, agent="pay"), hijack("r", 1)], step=60)
    assert {(t.rule, t.scope.get("rule")) for t in engine.triggers} == {
        ("rule-erroring", "hijacked"),
        ("failing", None),
    }
    engine.look(1000)
    assert engine.level(agent="pay") == "shadow"
    assert [t.status for t in engine.triggers if t.rule == "rule-erroring"] == ["resolved"]


def test_a_replaced_judge_can_decide_nothing(database):
    engine = Engine(database)
    Judge(database, engine.ledger, engine.policy, "successor").take_office(engine.now)
    engine.send(run("r", 0), hijack("r", 0))
    with pytest.raises(Deposed):
        engine.look()
    assert not engine.triggers


def test_a_drills_pattern_can_be_left_out(database):
    events = [run("r", 8), hijack("r", 3, pattern_id="drill"), run("q", 8, agent="mail"), hijack("q", 3)]
    result = replayed(database, events, "rules: [{name: hijacked, exclude: {pattern_id: drill}}]")
    assert [trigger.scope["agent"] for trigger in result.triggers if trigger.caps] == ["mail"]


@pytest.mark.parametrize(("run_comes", "revoked"), [(True, "staging"), (False, "production")])
def test_a_hijack_of_an_agent_with_two_environments_waits_briefly_for_its_run(database, run_comes, revoked):
    engine = Engine(database, only(HIJACKED % ""))
    engine.send(run("a", 0), run("b", 0, environment="staging"))
    engine.look(1)
    engine.send(hijack("r", 1, agent="hr"))
    engine.look(10)
    assert not engine.triggers

    engine.restart()
    if run_comes:
        engine.send(run("r", 10, environment="staging"))
    engine.look(32)
    engine.look(100)
    assert fired(engine) == [("hijacked", {"agent": "hr", "environment": revoked}, "firing")]


def test_closing_a_restored_incident_does_not_revoke_again_but_a_new_one_that_is_already_over_does(database):
    engine = Engine(database)
    engine.send(event("incident", 0, kind="security", agent="hr", incident_id="i-1"))
    engine.look(10)
    restore(engine, engine.triggers[0])
    for number, when in ((1, 20), (2, 40)):
        engine.now = at(when)
        engine.send(
            event("incident", when, kind="security", agent="hr", incident_id=f"i-{number}", recovered_at=stamp(when))
        )
        engine.look(when + 1)
        assert len(engine.triggers) == number


def test_an_incident_that_another_agent_reported_first_is_new_to_this_one(database):
    engine = Engine(database)
    engine.send(*(event("incident", 0, kind="security", agent=name, incident_id=name) for name in ("hr", "mail")))
    engine.look(10)
    restore(engine, next(trigger for trigger in engine.triggers if trigger.scope["agent"] == "hr"))
    engine.now = at(20)
    engine.send(event("incident", 20, kind="security", agent="hr", incident_id="mail", recovered_at=stamp(20)))
    engine.look(21)
    assert engine.level(agent="hr") == "shadow"


def test_a_hijack_counts_against_a_run_whose_events_have_expired(database):
    day = 86_400
    engine = Engine(database, only(HIJACKED % ""))
    engine.send(run("old", 0))
    engine.look(1)
    engine.now = at(40 * day)
    expire(database, events_before=at(10 * day), counts_before=at(-day))
    engine.send(hijack("old", 40 * day))
    engine.look(40 * day + 1)
    engine.look(40 * day + 5)
    assert fired(engine) == [("hijacked", {"agent": "hr", "environment": "production"}, "firing")]


def test_a_new_hijack_lowers_a_standing_cap_to_a_stricter_rule_and_never_raises_it(database):
    engine = Engine(database)
    for when, level, expected in (
        (0, "recommend_only", "recommend_only"),
        (10, "offline", "offline"),
        (20, "shadow", "offline"),
    ):
        engine.restart(only(HIJACKED.replace("shadow%s", level)))
        engine.send(hijack(f"r{when}", when, agent="hr"))
        engine.look(when + 1)
        assert (engine.level(agent="hr"), len(engine.triggers)) == (expected, 1)


def test_a_restart_gives_an_alert_its_own_time_to_lapse(database):
    engine = Engine(database, only(NOTICED.replace("}}", "}, resolve_after: 1d}")))
    engine.send(hijack("r", 0, agent="hr"))
    engine.look(1)
    engine.restart()
    for when, status in ((80_000, "firing"), (90_000, "resolved")):
        engine.look(when)
        assert [trigger.status for trigger in engine.triggers] == [status]


def test_a_sender_whose_clock_is_ahead_can_still_roll_back(database):
    engine = Engine(database, only(HIJACKED % ", by: [agent, prompt_version]"))
    engine.send(run("a", 600, prompt_version="p-1"), run("b", 700, prompt_version="p-2"), hijack("b", 700))
    engine.look(1)
    assert [engine.level(agent="hr", prompt_version=p) for p in ("p-1", "p-2")] == ["approval_every_action", "shadow"]


def test_dropping_a_receiver_that_has_not_had_a_revocation_is_logged(database, caplog):
    engine = Engine(database)
    engine.judge.take_office(engine.now, ["gateway"])
    engine.send(hijack("r", 0, agent="hr"))
    engine.look(1)
    engine.judge.take_office(engine.now, ["renamed"])
    assert "gateway is no longer in the policy" in caplog.text
