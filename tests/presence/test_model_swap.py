from tests.support.engine import Engine, only, replayed
from tests.support.events import at, run

ALERT = "{name: swapped, kind: model_swap}"
REVOKE = "{name: held, kind: model_swap, by: [agent, environment, model_version], revoke_to: shadow}"


def served(agent, *models, alias="latest"):
    """A run every ten minutes."""
    return [
        run(f"{agent}-{alias}-{n}", 600 * n, agent=agent, requested_model=alias, model_version=model)
        for n, model in enumerate(models)
    ]


def test_a_swap_for_many_agents_is_one_alert_live_and_replayed(new_database):
    events = [event for n in range(15) for event in served(f"a-{n}", "m-1", "m-1", "m-1", "m-2", "m-1", "m-2")]
    engine = Engine(new_database(), only(ALERT))
    engine.play([event for event in events if event["model_version"] == "m-1"][::4], 600)
    engine.restart()
    engine.play(events, 1200)
    for [trigger] in (engine.triggers, replayed(new_database(), events[::-1], only(ALERT)).triggers):
        assert (trigger.scope, trigger.time, trigger.response) == ({"model_version": "m-2"}, at(1800), "alert")
        assert (trigger.suspects, trigger.rollback_to) == (["model_version"], {"model_version": "m-1"})


def test_what_is_no_swap(database):
    events = [
        *served("routed", "m-1", "m-2", "m-1", "m-2"),
        *served("unanswered", "m-1", "m-1", "m-1", None),
        *served("no-alias", "m-1", "m-1", "m-1", "m-2", alias=None),
        *served("asked-for-it", "m-1", "m-1"),
        *served("asked-for-it", None, None, None, "m-2", alias="next"),
        *served("pinned", "m-1", "m-1", "m-1", "m-2"),
    ]
    grants = "grants: [{agent: pinned, model_version: m-1, level: shadow}]\n"
    assert replayed(database, events, grants + only(ALERT)).triggers == []


def test_made_up_names_do_not_flood_and_spare_nobody_a_revocation(database):
    noisy = [run(f"n{n}", 1000 + n, agent="noisy", requested_model="latest", model_version=f"u{n}") for n in range(99)]
    events = [*served("noisy", "m-1"), *noisy, *served("hr", "m-1", "m-1", "m-1", "m-2")]
    result = replayed(database, events, only(ALERT, REVOKE.replace("}", ", match: {agent: hr}}")))
    assert sum(trigger.rule == "swapped" for trigger in result.triggers) == 10
    assert {row.model_version: row.level for row in result.configurations if row.agent == "hr"} == {
        "m-1": "approval_every_action",
        "m-2": "shadow",
    }
