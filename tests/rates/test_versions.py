"""Drift pooled by version, suspects, canaries and outages."""

import pytest

from tests.support.engine import only
from tests.support.events import at, traffic

HOUR = 3600
RELEASE = 4 * HOUR
OLD = {"model_version": "m-1", "prompt_version": "p-1", "tool_version": "t-1"}


def released(agent, rate, every=10, hours=1.5, **versions):
    before = traffic(0, RELEASE, every, 0.03, agent=agent, **OLD)
    return before + traffic(RELEASE, RELEASE + hours * HOUR, every, rate, agent=agent, **OLD | versions)


def revoked(triggers):
    return {t.scope["agent"]: t for t in triggers if t.caps}


def test_a_bad_model_spread_over_thirty_agents_is_found_before_any_one_shows_it(triggers_of):
    events = [e for n in range(30) for e in released(f"thin-{n}", 0.09, every=60, hours=2, model_version="m-2")]
    events += [e for n in range(5) for e in released(f"other-{n}", 0.03, every=60, hours=2)]
    [trigger] = triggers_of(events)
    assert (trigger.rule, trigger.scope) == ("failures-by-model", {"model_version": "m-2"})
    assert (trigger.suspects, trigger.rollback_to) == (["model_version"], {"model_version": "m-1"})
    assert trigger.evidence["agents"] == 30


@pytest.mark.parametrize(
    ("witness", "suspects"),
    [
        ({"rate": 0.03}, ["model_version", "prompt_version"]),
        ({"rate": 0.03, "model_version": "m-2"}, ["prompt_version"]),
        ({"rate": 0.3, "model_version": "m-2"}, ["model_version"]),
    ],
    ids=["no witness", "the model is fine elsewhere", "the model is bad elsewhere"],
)
def test_other_agents_tell_two_new_versions_apart(triggers_of, witness, suspects):
    events = released("hr", 0.3, model_version="m-2", prompt_version="p-2") + released("witness", **witness)
    trigger = revoked(triggers_of(events))["hr"]
    assert (trigger.suspects, trigger.rollback_to) == (suspects, OLD)


def test_another_agents_version_number_clears_nothing(triggers_of):
    events = released("hr", 0.3, agent_version="2", prompt_version="p-2") + released("other", 0.03, agent_version="2")
    assert revoked(triggers_of(events))["hr"].suspects == ["agent_version", "prompt_version"]


def test_a_few_agents_with_bad_prompts_are_no_case_against_the_model_that_all_share(triggers_of):
    events = [e for n in range(2) for e in released(f"bad-{n}", 0.4, every=5, prompt_version=f"own-{n}")]
    events += [e for n in range(10) for e in released(f"fine-{n}", 0.03, every=30)]
    assert sorted((t.rule, t.scope.get("agent")) for t in triggers_of(events)) == [
        ("failures-jumped", "bad-0"),
        ("failures-jumped", "bad-1"),
    ]


def test_redeploying_every_few_minutes_is_no_way_out_and_a_rollback_still_is(triggers_of):
    def redeploying(agent, later_rate):
        spells = ((start, later_rate if start >= RELEASE else 0.03) for start in range(0, RELEASE + 3 * HOUR, 300))
        return [
            e
            for start, rate in spells
            for e in traffic(start, start + 300, 15, rate, 0, agent, agent_version=str(start))
        ]

    events = redeploying("restless", 0.3) + redeploying("healthy", 0.03)
    for model in ("m-1", "m-2"):
        events += traffic(0, RELEASE, 20, 0.03, model, "routed", model_version=model, prompt_version="p-1")
        events += traffic(
            RELEASE, RELEASE + 3 * HOUR, 20, 0.3, model, "routed", model_version=model, prompt_version="p-2"
        )
    assert sorted((t.scope["agent"], t.rule) for t in triggers_of(events) if t.caps) == [
        ("restless", "failures-persist"),
        ("routed", "failures-jumped"),
        ("routed", "failures-jumped"),
    ]


def test_an_old_cap_does_not_excuse_a_new_flurry_of_bad_releases(triggers_of):
    def flurry(start, hours):
        starts = range(start, start + hours * HOUR, 300)
        return [e for at in starts for e in traffic(at, at + 300, 20, 0.3, prompt_version=f"p-{at}")]

    events = traffic(0, RELEASE, 20, 0.03, **OLD) + traffic(RELEASE, RELEASE + HOUR, 20, 0.3, prompt_version="p-long")
    events += flurry(RELEASE + HOUR, 2) + traffic(RELEASE + 3 * HOUR, 40 * HOUR, 60, 0.03, **OLD) + flurry(40 * HOUR, 4)
    first, second = (trigger for trigger in triggers_of(events) if trigger.caps)
    assert (first.rule, second.rule, second.time > at(40 * HOUR)) == ("failures-jumped", "failures-persist", True)


def test_a_release_long_before_the_onset_is_no_suspect(triggers_of):
    new = OLD | {"prompt_version": "p-2"}
    events = traffic(0, HOUR, 10, 0.03, **OLD) + traffic(HOUR, 6 * HOUR, 10, 0.03, **new)
    trigger = revoked(triggers_of(events + traffic(6 * HOUR, 7 * HOUR, 10, 0.3, **new)))["hr"]
    assert (trigger.suspects, trigger.rollback_to) == ([], None)


def test_the_way_back_is_what_last_ran_and_was_shown_to_be_sound(triggers_of):
    def spell(agent, start, end, rate, every=10, **versions):
        return traffic(start, end, every, rate, str(versions), agent, **OLD | versions)

    bad, end = {"prompt_version": "p-2"}, RELEASE + HOUR
    events = [
        *released("abandoned", 0.3, **bad),
        *spell("abandoned", HOUR, HOUR + 400, 0.03, prompt_version="p-0"),
        *released("hasty", 0.3, hours=0.03, **bad),
        *spell("hasty", RELEASE + 120, end, 0.3, **bad, tool_version="t-2"),
        *spell("proved", 0, RELEASE - HOUR, 0.03),
        *spell("proved", RELEASE - HOUR, RELEASE, 0.03, tool_version="t-2"),
        *spell("proved", RELEASE, end, 0.3, **bad, tool_version="t-2"),
        *released("ramped", 0.3, **bad),
        *spell("ramped", 60, RELEASE, 0.3, every=1000, **bad),
        *(e for model in ("m-1", "m-2") for e in spell("routed", 0, RELEASE, 0.03, model_version=model)),
        *spell("routed", RELEASE, end, 0.3, **bad),
    ]
    assert {agent: (t.suspects, t.rollback_to) for agent, t in revoked(triggers_of(events)).items()} == {
        "abandoned": (["prompt_version"], OLD),
        "hasty": (["prompt_version"], OLD),
        "proved": (["prompt_version"], OLD | {"tool_version": "t-2"}),
        "ramped": (["prompt_version"], OLD),
        "routed": (["prompt_version"], OLD),
    }


def test_a_bad_release_of_a_busy_agent_is_revoked_after_one_bucket(triggers_of):
    events = traffic(0, 600, 0.5, 0.02, **OLD) + traffic(600, 1000, 0.5, 0.3, **OLD | {"prompt_version": "p-2"})
    assert revoked(triggers_of(events))["hr"].time <= at(910)


def test_a_canary_is_held_against_its_neighbour_and_needs_no_baseline(triggers_of):
    def pair(agent, old_rate, new_rate):
        old = traffic(0, 600, 5, 0.03, agent=agent, **OLD) + traffic(600, HOUR, 5, old_rate, agent=agent, **OLD)
        return old + traffic(600, HOUR, 15, new_rate, agent=agent, **OLD | {"prompt_version": "p-2"})

    events = pair("worse", 0.03, 0.3) + pair("alike", 0.03, 0.03) + pair("both", 0.4, 0.4) + pair("better", 0.3, 0.03)
    [trigger] = triggers_of(events, only("{name: beside, kind: canary, revoke_to: shadow}"))
    assert (trigger.scope["agent"], trigger.scope["prompt_version"]) == ("worse", "p-2")
    assert trigger.evidence["control"]["n"] == 3 * trigger.evidence["n"]
    assert (trigger.suspects, trigger.rollback_to) == (["prompt_version"], OLD)


@pytest.mark.parametrize(
    ("error_class", "rule"), [("provider_unavailable", "provider-errors"), (None, "fleet-failing")]
)
def test_an_outage_across_forty_agents_is_one_page(triggers_of, error_class, rule):
    events = []
    for agent in (f"agent-{number}" for number in range(40)):
        down = traffic(2 * HOUR, 2.75 * HOUR, 30, 0.7, agent=agent, **OLD)
        events += traffic(0, 2 * HOUR, 30, 0.03, agent=agent, **OLD)
        events += [event | {"error_class": error_class} if event["outcome"] == "failure" else event for event in down]
        events += traffic(2.75 * HOUR, 3.5 * HOUR, 30, 0.03, agent=agent, **OLD)
    [page] = triggers_of(events)
    assert (page.rule, page.scope, page.status) == (rule, {"environment": "production"}, "resolved")
    assert page.time < at(2 * HOUR + 660)


def test_overriding_what_an_outage_broke_adds_nothing_to_its_page(triggers_of):
    spells = ((0, 2 * HOUR, 0.03), (2 * HOUR, 3 * HOUR, 0.8), (3 * HOUR, 3.5 * HOUR, 0.03))
    runs = [
        e for n in range(6) for start, end, rate in spells for e in traffic(start, end, 20, rate, agent=f"agent-{n}")
    ]
    failed = [run for run in runs if run["outcome"] == "failure"]
    labels = [{"type": "override", "time": run["time"], "run_id": run["run_id"]} for run in failed[::2]]
    assert [trigger.rule for trigger in triggers_of(runs + labels)] == ["fleet-failing"]


def test_a_bad_release_to_every_agent_is_no_outage(triggers_of):
    triggers = triggers_of([e for n in range(5) for e in released(f"agent-{n}", 0.5, every=30, model_version="m-2")])
    assert len(revoked(triggers)) == 5
    assert all(t.suspects == ["model_version"] and t.kind != "outage" for t in triggers)
