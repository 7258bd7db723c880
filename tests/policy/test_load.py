import codecs
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tygel.policy.document import PolicyError
from tygel.policy.load import load_policy, parse_policy
from tygel.policy.model import Policy
from tygel.policy.rule import Rule

REFUSED = sorted(Path(__file__).with_name("refused").iterdir())
POLICY = """\
grants:
  - {agent: hr, model_version: 1.10, tenant: no, level: bounded_autonomy}
label_window: 1d 12h
rules:
  - {name: hijacked, revoke_to: offline}
  - {name: security-incident, enabled: false}
  - {name: failing, kind: limit, metric: failure, max_rate: 10%, exclude: {error_class: [429, rate_limited]}}
hooks:
"""


@pytest.mark.parametrize("file", REFUSED, ids=lambda file: file.stem)
def test_a_bad_policy_is_refused_with_its_line_and_cause(file):
    """Each file ends with the message that it should get."""
    with pytest.raises(PolicyError) as refusal:
        parse_policy(file.read_bytes(), "policy")
    assert file.read_text().splitlines()[-1].removeprefix("# ") in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_rules_merge_over_the_defaults_by_name():
    rules = {rule.name: rule for rule in parse_policy(POLICY).rules_of(Rule)}
    assert rules.keys() == {rule.name for rule in load_policy(None).rules_of(Rule)} - {"security-incident"} | {
        "failing"
    }
    assert (rules["hijacked"].kind, rules["hijacked"].revoke_to) == ("blocker", "offline")


def test_only_a_rule_that_is_whole_replaces_its_default():
    def hijacked(keys):
        return parse_policy(f"rules: [{{name: hijacked, kind: blocker, {keys}}}]").rules[0]

    assert hijacked("severity: info").revoke_to == "shadow"
    assert hijacked("when: {type: injection}").revoke_to is None


def test_values_mean_what_was_typed():
    policy = parse_policy(POLICY)
    assert policy.grants[0].grant.scope == {"agent": "hr", "model_version": "1.10", "tenant": "no"}
    assert policy.label_window == timedelta(hours=36)
    assert (policy.rules[2].max_rate, policy.rules[2].exclude) == (0.1, {"error_class": ("429", "rate_limited")})


def test_a_byte_order_mark_crlf_and_comments_change_nothing():
    saved = codecs.BOM_UTF8 + f"# ours\n\n{POLICY}".replace("\n", "\r\n").encode()
    assert parse_policy(saved).digest == parse_policy(POLICY).digest != load_policy(None).digest


def test_letter_case_decimal_commas_and_no_break_spaces_change_nothing_but_names_keep_their_case():
    clean = """\
grants: [{agent: HR, level: shadow}]
rules:
  - {name: Stop, kind: blocker, by: agent, when: {type: heartbeat, stopping: true}, revoke_to: offline}
  - name: failing
    kind: limit
    metric: failure
    max_rate: 2.5%
    by: [agent, tenant]
false_alarms_per_year: 0.125
"""
    typed = clean.replace(".", ",").replace(": ", ":\N{NO-BREAK SPACE}")
    for word in ("rules", "agent", "shadow", "blocker", "heartbeat", "true", "limit", "failure", "tenant", "offline"):
        typed = typed.replace(word, word.title())
    policy = parse_policy(typed)
    assert policy.digest == parse_policy(clean).digest
    assert (policy.grants[0].agent, policy.rules[0].name) == ("HR", "Stop")


def test_aliases_that_multiply_are_refused():
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
    with pytest.raises(PolicyError, match="aliases included"):
        parse_policy(bomb)


WORDS = st.sampled_from(
    [*Policy.model_fields, *Rule.model_fields, "limit", "blocker", "when", "type", "hijacked", "<<"]
)
DOCUMENTS = st.recursive(
    WORDS | st.none() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=300)
@given(DOCUMENTS.map(yaml.safe_dump) | DOCUMENTS.map(lambda rule: yaml.safe_dump({"rules": [rule]})) | st.binary())
def test_any_content_loads_or_is_refused_by_name(content):
    try:
        assert parse_policy(content, "fuzzed").digest
    except PolicyError as refusal:
        assert str(refusal).startswith("fuzzed")
