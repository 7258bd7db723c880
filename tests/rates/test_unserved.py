"""Runs that name no model, because none had answered when they were reported."""

from tests.support.engine import Engine, only, replayed
from tests.support.events import at, run, traffic

HOUR = 3600
LIMIT = "{name: failing, kind: limit, metric: failure, max_rate: 0.1, revoke_to: shadow}"


def served(agent, start, end, rate, model="m-1", every=10, **fields):
    runs = traffic(start, end, every, rate, model, agent, **{"prompt_version": "p-1", **fields})
    return [event | {"model_version": model} if event["outcome"] == "success" else event for event in runs]


def test_they_count_against_the_model_that_was_serving(triggers_of):
    events = [
        *served("healthy", 0, 6 * HOUR, 0.05, requested_model="large"),
        *served("cached", 0, 6 * HOUR, 0.05),
        *traffic(0, 6 * HOUR, 300, 0, agent="cached", prompt_version="p-1"),
        *traffic(0, 3 * HOUR, 10, 0.05, agent="began-naming", prompt_version="p-1"),
        *served("began-naming", 3 * HOUR, 6 * HOUR, 0.05),
        *served("worse", 0, 4 * HOUR, 0.03),
        *served("worse", 4 * HOUR, 6 * HOUR, 0.3, "m-2"),
        *served("rolled-back", 0, HOUR, 0.05),
        *served("rolled-back", HOUR, 2 * HOUR, 0.05, "m-2"),
        *served("rolled-back", 2 * HOUR, 6 * HOUR, 0.05),
        *served("canary", 0, 6 * HOUR, 0.05, every=4),
        *served("canary", 2 * HOUR, 6 * HOUR, 0.05, "m-2", every=40),
    ]
    [trigger] = triggers_of(events)
    assert (trigger.rule, trigger.scope["agent"], trigger.scope["model_version"]) == ("failures-jumped", "worse", "m-2")
    assert (trigger.suspects, trigger.rollback_to["model_version"]) == (["model_version"], "m-1")


def test_a_configuration_with_no_model_is_judged_if_nothing_else_can_have_run_it(triggers_of):
    events = [
        *traffic(0, 600, 2, 1, agent="never-named"),
        *served("crashes-on-start", 0, 300, 0),
        *served("crashes-on-start", 300, 600, 1, prompt_version="p-2"),
        *served("misspelt-alias", 0, 600, 0, requested_model="large"),
        *served("misspelt-alias", 300, 600, 1, "none", requested_model="lrage"),
        *served("stopped-naming", -8 * HOUR, -7 * HOUR, 0),
        *traffic(300, 600, 2, 0.5, agent="stopped-naming", prompt_version="p-1"),
    ]
    assert {(t.scope["agent"], t.scope["model_version"]) for t in triggers_of(events, only(LIMIT))} == {
        ("never-named", "unknown"),
        ("crashes-on-start", "unknown"),
        ("misspelt-alias", "unknown"),
        ("stopped-naming", "unknown"),
    }


def test_an_outage_in_which_no_model_answers_is_one_page(triggers_of):
    spells = ((0, 2 * HOUR, 0.03), (2 * HOUR, 3 * HOUR, 1), (3 * HOUR, 4 * HOUR, 0.03))
    events = [e for number in range(6) for spell in spells for e in served(f"agent-{number}", *spell, every=20)]
    assert [trigger.rule for trigger in triggers_of(events)] == ["fleet-failing"]


def test_bare_start_notices_count_beside_the_failures_that_finish_first(database):
    engine = Engine(database, only(LIMIT))
    engine.send(*traffic(-3000, 0, 10, 0, model_version="m-1", prompt_version="p-1"))
    engine.send(*(run(f"job-{number}", number / 4, "running") for number in range(800)))
    engine.send(
        *(run(f"job-{n}", n / 4 + 2, "failure", model_version="m-1", prompt_version="p-1") for n in range(0, 800, 20))
    )
    engine.look(400)
    assert not engine.triggers


def test_live_agrees_with_replay_and_the_counts_still_show_them_as_unknown(new_database):
    events = served("hr", 0, 1200, 0.03, every=2) + served("hr", 1200, 1800, 0.4, every=2)
    live = Engine(new_database(), only(LIMIT))
    live.play(events, step=250)
    result = replayed(new_database(), events, only(LIMIT))
    [expected] = result.triggers
    assert expected.time > at(1200) and expected.scope["model_version"] == "m-1"
    assert [(t.id, t.time, t.evidence) for t in live.triggers] == [(expected.id, expected.time, expected.evidence)]
    counts = {c.model_version: c.metrics["failure"] for c in result.configurations}
    assert counts["m-1"].k == 0 and counts["unknown"].k == counts["unknown"].n > 100
