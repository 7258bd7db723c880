import pytest

from tests.support.engine import only, replayed
from tests.support.events import event, hijack, run, traffic, write_lines
from tests.support.server import tygel
from tests.support.terminal import command
from tygel.ledger.ledger import Ledger
from tygel.policy.load import parse_policy
from tygel.policy.rates import LimitRule
from tygel.reports.proposal import NoTraffic, propose

ODD = 'it\'s: "odd" #\n\u2028 å 😀'


def proposed(database, events, policy="default_rules: false"):
    result = replayed(database, events, policy)
    ledger = Ledger(database)
    ledger.catch_up()
    return propose(database, ledger.book, result.configurations, "bounded_autonomy")


def limit_of(policy, agent):
    rules = (rule for rule in policy.rules_of(LimitRule) if rule.metric == "failure" and rule.match)
    return next((rule.max_rate for rule in rules if agent in rule.match["agent"]), None)


def test_the_proposal_is_quiet_on_its_own_traffic_and_not_on_worse(new_database):
    events = [
        *traffic(0, 1800, 2, 0.01, agent="steady", model_version="1.10"),
        *traffic(0, 1800, 2, 0.01, agent="spiky", model_version="no"),
        *traffic(900, 1000, 2, 0.7, agent="spiky", model_version="no", seed=1),
        *traffic(0, 1800, 4, 0.2, agent=ODD, prompt_version=ODD),
        run("unversioned", 5, agent=ODD),
        *(run(f"c-{n}", n, agent="churning", model_version="m", data_version=f"d-{n}") for n in range(60)),
        *(event("heartbeat", when, agent="slow") for when in range(0, 1801, 600)),
    ]
    text = proposed(new_database(), events)
    policy = parse_policy(text)
    assert limit_of(policy, "steady") <= 0.05 < limit_of(policy, "spiky")
    assert limit_of(policy, ODD) and not limit_of(policy, "churning")
    assert [grant.data_version for grant in policy.grants if grant.agent == "churning"] == [None]

    worse = [*traffic(1800, 2000, 2, 0.5, agent="steady", model_version="1.10")]
    worse.append(run("swapped", 1900, agent="spiky", model_version="m-3"))
    triggers = replayed(new_database(), events + worse, text).triggers
    assert {(t.scope["agent"], t.kind) for t in triggers} == {("steady", "limit"), ("spiky", "revision")}


def test_a_spell_that_was_revoked_does_not_loosen_the_limit(new_database):
    events = [*traffic(0, 900, 2, 0.01, prompt_version="p-1"), *traffic(900, 1200, 2, 0.6, prompt_version="p-2")]
    revoking = only("{name: failing, kind: limit, metric: failure, max_rate: 0.1, revoke_to: shadow}")

    assert limit_of(parse_policy(proposed(new_database(), events, revoking)), "hr") <= 0.05
    assert limit_of(parse_policy(proposed(new_database(), events)), "hr") > 0.05


def test_what_was_revoked_or_barely_seen_is_not_granted_autonomy(tmp_path):
    events = [*traffic(0, 600, 2, 0, agent="good"), *traffic(0, 600, 2, 0), hijack("h", 9), run("h", 10)]
    done = tygel(
        "policy",
        "init",
        write_lines(tmp_path / "e.jsonl", [*events, run("n", 9, agent="new")]),
        "--level",
        "bounded_autonomy",
    )
    levels = {grant.agent: grant.level for grant in parse_policy(done.stdout).grants}
    assert levels == {"good": "bounded_autonomy", "hr": "shadow", "new": "approval_every_action"}
    assert "default rules fire" in done.stderr


def test_a_simulated_fleets_proposal_is_quiet_on_it(new_database):
    def simulated(name):
        return command("simulate", name, "--hours", 2, "--end", "2026-12-01T06:00:00Z").stdout_bytes.splitlines()

    text = proposed(new_database(), simulated("healthy"), "")
    again = replayed(new_database(), simulated("healthy"), text)
    assert again.triggers == [] and {row.level for row in again.configurations} == {"bounded_autonomy"}


def test_no_runs_give_no_proposal(database):
    with pytest.raises(NoTraffic):
        proposed(database, [event("heartbeat", 0, agent="hr")])
