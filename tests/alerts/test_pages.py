"""Tygel, Prometheus and Alertmanager, all real, and what then arrives at PagerDuty's and Slack's stand-ins."""

import json
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
import yaml

from dashboards.expand import queries
from tests.support.events import event, hijack, run
from tests.support.ports import free_port
from tests.support.prometheus import alertmanager, example, prometheus
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import ROOT, Server, eventually, tygel
from tygel.clock import wall_clock

TOKENS = {name: f"{name.lower()}-of-these-tests-only" for name in ("OPERATOR_TOKEN", "AGENT_TOKEN", "PROMETHEUS_TOKEN")}
OPERATOR = {"authorization": f"Bearer {TOKENS['OPERATOR_TOKEN']}"}
SECRET = "s3cret-in-an-address"
# Panels that rightly have nothing to show here.
EMPTY = {"Kafka lag"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as running:
        pagerduty, slack, watchdog, hook = (running.enter_context(closing(Receiver())) for _ in range(4))
        (folder / "key").write_text("key")
        (folder / "slack").write_text(slack.url)
        pages, notices, heartbeat = map(example, ("pagerduty", "slack", "watchdog"))
        pages["pagerduty_configs"][0] |= {"url": pagerduty.url, "routing_key_file": str(folder / "key")}
        notices["slack_configs"][0]["api_url_file"] = str(folder / "slack")
        pages["slack_configs"] = notices["slack_configs"]
        heartbeat["webhook_configs"][0]["url"] = watchdog.url
        alerts = running.enter_context(alertmanager(folder, [pages, notices, heartbeat]))

        # One hook and one Alertmanager more are down, and have a secret in every part of their address.
        down = f"http://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET}?key={SECRET}"
        policy = yaml.safe_load((ROOT / "deploy/tygel/demo.yaml").read_text()) | {
            "alertmanagers": [down, str(alerts.base_url)],
            "hooks": [json.loads(hook.hook()), json.loads(hook.hook("down")) | {"url": down}],
        }
        server = Server(folder / "tygel", yaml.safe_dump(policy), TOKENS | HOOK_ENV, ["--demo"])
        running.callback(server.kill)
        server.start()
        metrics = running.enter_context(prometheus(folder, [server], alerts.base_url.port, TOKENS["PROMETHEUS_TOKEN"]))
        yield SimpleNamespace(
            tygel=server, alerts=alerts, metrics=metrics, pagerduty=pagerduty, slack=slack, watchdog=watchdog
        )


def arrived(receiver, *words):
    def found():
        bodies = [json.loads(attempt.body) for attempt in list(receiver.attempts)]
        return next((b for b in bodies if all(word in json.dumps(b, ensure_ascii=False) for word in words)), None)

    return eventually(found, every=0.2)


def send(stack, *events):
    stack.tygel.send(*events, token=TOKENS["AGENT_TOKEN"])


def test_a_breach_pages_and_a_restoration_resolves(stack):
    now = wall_clock()
    send(stack, run("r-1", now, agent="payroll", environment="paged"), hijack("r-1", now))

    page = arrived(stack.pagerduty, "payroll", '"trigger"')
    triggers = stack.tygel.http.get("/v1/triggers", headers=OPERATOR).json()["triggers"]
    (trigger,) = (trigger for trigger in triggers if trigger["scope"].get("agent") == "payroll")
    assert page["payload"]["summary"] == "payroll environment=paged is capped at shadow by hijacked"
    assert page["client_url"] == trigger["url"]
    told = page["payload"]["custom_details"]["firing"]
    for part in ("approval_every_action → shadow", trigger["summary"], f"tygel restore {trigger['id']}", "#blocker"):
        assert part in told

    restoration = {"trigger_ids": [trigger["id"]], "resolution": "false_alarm", "reason": "a drill"}
    stack.tygel.http.post("/v1/restorations", json=restoration, headers=OPERATOR).raise_for_status()
    arrived(stack.pagerduty, page["dedup_key"], '"resolve"')


def test_a_drift_page_names_the_suspect_and_the_way_back(stack):
    told = arrived(stack.pagerduty, "support-triage", "#drift")["payload"]["custom_details"]["firing"]
    assert "Suspects: prompt_version" in told
    assert "Level: bounded_autonomy → approval_every_action" in told
    assert all(f"\n{part}" in told for part in ("Evidence: ", "Command: tygel restore", "Details: http", "Runbook: "))
    assert told.startswith("* support-triage prompt=p-8 is capped at approval_every_action by failures-jumped\n")
    assert "Roll back to: prompt_version=p-7\nScope: support-triage agent_version=" in told


def test_a_name_stays_text_in_slack(stack):
    name = "`<!channel>` *odd* & {{ .Receiver }}\n# name"
    send(stack, event("incident", wall_clock(), kind="security", agent=name, environment="markup"))
    (shown,) = arrived(stack.slack, "channel", "odd")["attachments"]
    assert "`'&lt;!channel&gt;' *odd* &amp; {{ .Receiver }} # name environment=markup is capped" in shown["text"]
    assert "<" not in json.dumps(shown)


def test_the_watchdog_is_fed_while_tygel_judges(stack):
    arrived(stack.watchdog, "TygelWatchdog")


def test_every_prometheus_panel_has_data(stack):
    """A scrape that times out empties every panel until the next, so each need only show its data once."""
    lacking = [asked for asked in queries() if not asked.is_sql and asked.title not in EMPTY]

    def all_have_shown():
        send(stack, run("r-2", wall_clock(), typo=1), b"{")
        for asked in list(lacking):
            if rows := answer(stack, asked):
                assert asked.kind != "stat" or len(rows) == 1, asked
                lacking.remove(asked)
        return not lacking

    try:
        eventually(all_have_shown, every=1)
    finally:
        assert not lacking


def test_receivers_that_are_down_are_told_of_and_their_secrets_show_nowhere(stack):
    arrived(stack.pagerduty, "Tygel cannot reach alertmanager:1")
    server = stack.tygel
    eventually(lambda: "hook:down did not take" in server.log)
    paths = ["/", "/metrics", "/readyz", "/v1/ledger", "/v1/triggers", "/v1/audit"]
    paths += [trigger["url"] for trigger in server.http.get("/v1/triggers", headers=OPERATOR).json()["triggers"][:2]]
    shown = {path: server.http.get(path, headers=OPERATOR).raise_for_status().text for path in paths}
    checked = tygel("policy", "check", server.policy_file, env=server.env)
    assert checked.returncode == 0, checked.stderr
    shown |= {"log": server.log, "policy check": checked.stdout + checked.stderr}
    shown |= {"pages": str(stack.pagerduty.attempts + stack.slack.attempts)}
    assert [place for place, text in shown.items() if SECRET in text] == []


def test_stopping_tygel_pages_and_leaves_revocations_standing_and_panels_empty(stack):
    arrived(stack.pagerduty, "support-triage")
    stack.tygel.kill()

    arrived(stack.pagerduty, "No Tygel worker answers")
    standing = stack.alerts.get("/api/v2/alerts", params={"filter": 'alertname="TygelAutonomyRevoked"'}).json()
    assert "support-triage" in {alert["labels"]["agent"] for alert in standing}

    def figures():
        stats = [asked for asked in queries() if not asked.is_sql and asked.kind == "stat"]
        return {asked.title: rows[0]["value"][1] for asked in stats if (rows := answer(stack, asked))}

    # With the rule's wait cut short, an earlier scrape that timed out may have sent that page.
    eventually(lambda: figures() == {"Workers": "0"}, every=0.5)


def answer(stack, asked):
    now = wall_clock()
    if asked.kind == "variable":
        metric, label = asked.text.removeprefix("label_values(").removesuffix(")").split(", ")
        return stack.metrics.get(f"/api/v1/label/{label}/values", params={"match[]": metric}).json()["data"]
    query = {"query": asked.expanded(now, now, {"job": "tygel"})}
    return stack.metrics.get("/api/v1/query", params=query).raise_for_status().json()["data"]["result"]
