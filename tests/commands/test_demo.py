"""The demo, and the commands that a newcomer tries on it."""

import json
from functools import partial

import pytest

from tests.support.demo import running_demo
from tests.support.events import event, hijack, run
from tests.support.ports import free_port
from tests.support.server import eventually, tygel
from tests.support.terminal import command
from tygel.clock import wall_clock
from tygel.errors import TygelError
from tygel.policy.load import parse_policy

NASTY = "[red]\x1b]0;x\x07\x9b2J\u202e:smile:"
SHOWN = "[red]\\x1b]0;x\\x07\\x9b2J\\u202e:smile:"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo")) as server:
        yield server


@pytest.fixture
def ask(demo):
    return partial(command, TYGEL_URL=demo.url)


def test_it_revokes_a_bad_release_and_a_hijack_and_nothing_else(demo, ask):
    def settled():
        status = json.loads(ask("status", "--json").stdout)
        states = {row["state"] for row in status["configurations"]}
        return states == {"revoked", "drifting", "idle", "insufficient_evidence", "healthy"} and status

    status = eventually(settled, every=0.5)
    revoked = {(t["scope"]["agent"], t["kind"], *t["suspects"]) for t in status["triggers"] if t["revoke_to"]}
    assert revoked == {("support-triage", "drift", "prompt_version"), ("mail-assistant", "blocker")}
    release = {"agent": "support-triage", "model_version": "large-0915"}
    demo.reaches("bounded_autonomy", **release, prompt_version="p-7")
    assert demo.gate(**release, prompt_version="p-8")["level"] == "approval_every_action"


def test_status_shows_the_worst_first_and_can_keep_to_one_agent(ask):
    shown = ask("status").stdout
    assert shown.index("mail-assistant") < shown.index("invoice-matcher") < shown.index("nightly-reconciler")
    assert "REVOKED support-triage prompt=p-8" in shown and "roll back to prompt_version=p-7" in shown
    assert "support-triage" not in ask("status", "mail-assistant").stdout
    with pytest.raises(TygelError, match="did you mean `mail-assistant`"):
        ask("status", "mail-asistant")


def test_explain_finds_a_trigger_by_agent_rule_or_the_beginning_of_its_id(ask):
    def explained(subject):
        return json.loads(ask("explain", subject, "--json").stdout)["trigger"]

    trigger = explained("mail-assistant")
    assert trigger == explained("hijacked") == explained(trigger["id"][:12])
    with pytest.raises(TygelError, match="trg_nothing"):
        ask("explain", "trg_nothing")


def test_the_chart_survives_a_terminal_that_has_only_ascii(demo):
    told = tygel("explain", "support-triage", env={"TYGEL_URL": demo.url, "PYTHONIOENCODING": "ascii"})
    assert told.returncode == 0 and "###" in told.stdout and "^ trigger" in told.stdout


def test_policy_init_grants_on_the_pinned_versions_and_not_what_was_revoked(ask):
    grants = parse_policy(ask("policy", "init", "--pin", "prompt", "--level", "bounded_autonomy").stdout).grants
    levels = {(g.prompt_version, g.model_version): g.level for g in grants if g.agent == "support-triage"}
    assert levels == {("p-7", None): "bounded_autonomy", ("p-8", None): "approval_every_action"}


def test_what_a_sender_wrote_stays_text(demo, ask):
    now = wall_clock()
    demo.send(
        run(NASTY, now, agent=NASTY, prompt_version=NASTY, tenant=NASTY),
        hijack(NASTY, now, source=NASTY),
        event("heartbeat", now, agent=NASTY, instance=NASTY),
    )
    eventually(lambda: any(row["agent"] == NASTY and row["runs"] for row in demo.listed("configurations")))
    eventually(lambda: any(trigger["scope"].get("agent") == NASTY for trigger in demo.listed("triggers")))
    for arguments in (["status"], ["explain", NASTY], ["policy", "init"], ["status", "--json"]):
        shown = ask(*arguments).stdout
        assert "[red]" in shown and all(line.isprintable() for line in shown.split("\n"))
    assert f"REVOKED {SHOWN}" in ask("status").stdout


def test_simulate_sends_its_events(demo, ask):
    arguments = ["simulate", "nordic", "--hours", 0.5, "--end", "2026-12-01T06:00:00Z"]
    count = len(command(*arguments).stdout.splitlines())
    assert ask(*arguments, "--send").stdout == f"{count:,} simulated events accepted.\n"
    assert demo.http.get("/v1/export", params={"until": "2026-12-01T07:00:00Z"}).json()["events"] == count


def test_with_no_server_the_address_is_named():
    address = f"127.0.0.1:{free_port()}"
    refused = tygel("status", "--url", address)
    assert refused.returncode == 1 and address in refused.stderr and "Traceback" not in refused.stderr
