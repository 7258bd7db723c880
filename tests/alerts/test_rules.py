"""The shipped Prometheus rules, and that every alert has a runbook."""

import re
import subprocess
from typing import get_args

import yaml

from tests.support.parts import program
from tests.support.prometheus import ALERTS
from tests.support.server import ROOT
from tygel import telemetry
from tygel.autonomy.decisions import LEDGER_DAMAGED, MANUAL
from tygel.judge import health, lag
from tygel.policy.model import AnyRule
from tygel.policy.rule import Rule

RULES = yaml.safe_load((ALERTS / "rules.yml").read_text())["groups"][0]["rules"]
RUNBOOKS = {title.lower() for title in re.findall(r"(?m)^### (\S+)$", (ROOT / "docs/runbooks.md").read_text())}


def test_promtool_passes_the_rules():
    command = [program("promtool"), "test", "rules", "rules.test.yml"]
    tested = subprocess.run(command, cwd=ALERTS, capture_output=True, text=True, check=False)
    assert tested.returncode == 0, tested.stdout + tested.stderr


def test_each_rule_is_seen_to_fire():
    fired = set()
    for case in yaml.safe_load((ALERTS / "rules.test.yml").read_text())["tests"]:
        fired |= {test["alertname"] for test in case.get("alert_rule_test", ()) if test.get("exp_alerts")}
        samples = [sample for test in case.get("promql_expr_test", ()) for sample in test["exp_samples"]]
        fired |= {sample["labels"].split('"')[1] for sample in samples}
    assert fired == {rule["alert"] for rule in RULES}


def test_rules_read_only_declared_metrics():
    read = {name for rule in RULES for name in re.findall(r"tygel_\w+", rule["expr"])}
    assert read <= {metric.name for metric in telemetry.OF_WORKER + telemetry.OF_FLEET}


def test_each_alert_has_a_runbook():
    own = [rule.name for rule in (vars(health) | vars(lag)).values() if isinstance(rule, Rule)]
    watching = [rule["annotations"]["runbook"].removeprefix("docs/runbooks.md#") for rule in RULES]
    assert {*kinds_of(AnyRule), MANUAL, LEDGER_DAMAGED, *own, *watching} == RUNBOOKS


def kinds_of(union):
    if isinstance(union, type) and issubclass(union, Rule):
        return get_args(union.model_fields["kind"].annotation)
    return [kind for member in get_args(union) for kind in kinds_of(member)]
