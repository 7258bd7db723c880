"""The shipped Alertmanager configuration and its examples, in amtool and in Alertmanager itself."""

import json
import subprocess
from datetime import timedelta

import pytest
import yaml

from tests.support.parts import program
from tests.support.prometheus import ALERTS, alertmanager, example
from tests.support.server import eventually
from tygel.clock import rfc3339, wall_clock

CONFIG = ALERTS / "alertmanager.yml"
OWN = {
    rule["alert"].removeprefix("Tygel"): {"alertname": rule["alert"], **rule["labels"]}
    for rule in yaml.safe_load((ALERTS / "rules.yml").read_text())["groups"][0]["rules"]
}


def trigger(alertname, kind, severity, **labels):
    return {"alertname": alertname, "kind": kind, "rule": kind, "severity": severity, "environment": "live", **labels}


def revoked(agent, kind="blocker"):
    return trigger("TygelAutonomyRevoked", kind, "critical", agent=agent)


def finding(agent, kind="drift", **labels):
    return trigger("TygelFinding", kind, "warning", agent=agent, **labels)


OUTAGE = trigger("TygelFinding", "outage", "critical")
ERRORING = trigger("TygelFinding", "health", "critical", rule="rule-erroring")


def amtool(*arguments):
    done = subprocess.run([program("amtool"), *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        (revoked("a"), "pages"),
        (revoked("a", "blindness"), "pages"),
        (OUTAGE, "pages"),
        (OWN["Down"], "pages"),
        (finding("a"), "notices"),
        (finding("a") | {"severity": "a-word-of-our-own"}, "notices"),
        (OWN["WorkerDown"], "notices"),
        (OWN["Watchdog"], "watchdog"),
    ],
)
def test_an_alert_goes_to_one_receiver(labels, receiver):
    routed = amtool("config", "routes", "test", f"--config.file={CONFIG}", *(f"{k}={v}" for k, v in labels.items()))
    assert routed.split() == [receiver]


def test_the_examples_fit_the_configuration(tmp_path):
    receivers = [example(file.stem) for file in (ALERTS / "examples").iterdir()]
    config = yaml.safe_load(CONFIG.read_text()) | {"receivers": receivers, "templates": [str(ALERTS / "tygel.tmpl")]}
    (tmp_path / "filled.yml").write_text(yaml.safe_dump(config))
    assert amtool("check-config", CONFIG, tmp_path / "filled.yml").count("3 receivers") == 2


def test_a_page_is_never_yaml_and_its_runbook_can_be_a_link(tmp_path):
    alert = {"status": "firing", "annotations": {"summary": "a: b is capped", "runbook": "docs/runbooks.md#blocker"}}
    (tmp_path / "data.json").write_text(json.dumps({"status": "firing", "alerts": [alert]}))
    unset = '{{ define "tygel.repository" }}'
    (tmp_path / "t.tmpl").write_text((ALERTS / "tygel.tmpl").read_text().replace(unset, unset + "https://git.test/"))
    options = (f"--template.glob={tmp_path}/t.tmpl", f"--template.data={tmp_path}/data.json")
    text = amtool("template", "render", *options, '--template.text={{ template "tygel.text" . }}')
    assert "Runbook: https://git.test/docs/runbooks.md#blocker" in text
    with pytest.raises(yaml.YAMLError):
        yaml.safe_load(text)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with alertmanager(tmp_path_factory.mktemp("routing"), yaml.safe_load(CONFIG.read_text())["receivers"]) as client:
        yield client


@pytest.fixture
def fire(running):
    fired = []

    def post(alerts, lasting):
        times = {"startsAt": rfc3339(began), "endsAt": rfc3339(wall_clock() + timedelta(seconds=lasting))}
        running.post("/api/v2/alerts", json=[{"labels": labels, **times} for labels in alerts]).raise_for_status()

    def fire(*alerts):
        fired.extend(alerts)
        post(alerts, 300)

    began = wall_clock()
    yield fire
    post(fired, 0)


@pytest.mark.parametrize(
    ("heard", "silenced"),
    [
        ([OWN["Down"], revoked("a")], [labels for name, labels in OWN.items() if name != "Down"]),
        ([OWN["StoreFailing"], OWN["HookFailing"]], [OWN["JudgeStalled"], OWN["IntakeBehind"], OWN["NoEvents"]]),
        ([OWN["NoJudge"]], [OWN["JudgeStalled"], OWN["HookFailing"]]),
        ([OWN["IntakeBehind"]], [OWN["JudgeStalled"], OWN["NoEvents"], OWN["UnattributedEvents"]]),
        ([ERRORING | {"rule": "intake-behind"}], [OWN["IntakeBehind"], OWN["JudgeStalled"]]),
        ([ERRORING], [OWN["RuleErroring"]]),
        ([OUTAGE, revoked("a", "drift"), finding("b", environment="test")], [finding("b")]),
        ([revoked("a"), revoked("a", "drift"), finding("a", "control"), finding("b")], [finding("a")]),
    ],
    ids=["down", "store", "no-judge", "lag", "own-lag", "erroring", "outage", "revoked"],
)
def test_a_cause_silences_its_symptoms_and_nothing_else(running, fire, heard, silenced):
    fire(*heard, *silenced)

    def as_expected():
        shown = json.loads(amtool("alert", "query", "--output=json", f"--alertmanager.url={running.base_url}"))
        return len(shown) == len(heard) and all(alert["labels"] in heard for alert in shown)

    eventually(as_expected, every=0.2)


def test_each_revoked_agent_is_its_own_page_but_blindness_and_findings_are_grouped(running, fire):
    fire(*(alert for a in "abc" for alert in (revoked(a), revoked(a, "blindness"), finding(a, "new_pattern"))))

    def sizes():
        return sorted((g["labels"]["rule"], len(g["alerts"])) for g in running.get("/api/v2/alerts/groups").json())

    eventually(lambda: sizes() == [("blindness", 3), *[("blocker", 1)] * 3, ("new_pattern", 3)])
