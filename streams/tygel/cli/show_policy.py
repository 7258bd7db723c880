"""What a policy puts in force, for `tygel policy check`."""

from collections.abc import Iterator

from tygel.autonomy.scope import describe
from tygel.cli.show import MOST_ROWS, out, plain, table
from tygel.deliver.hooks import BadSecret, signer_of
from tygel.policy.flow import flow
from tygel.policy.load import load_policy
from tygel.policy.model import Policy
from tygel.policy.rule import Rule

_IN_OTHER_COLUMNS = {"name", "kind", "enabled", "mode", "revoke_to", "severity", "team", "runbook_url"}
_MOST_NAMED = 8


def show_policy(policy: Policy, every_rule: bool) -> None:
    """The default rules that it leaves as they are would bury its own, so they are only counted."""
    defaults, rules = load_policy(None).rules, policy.rules_of(Rule)
    if listed := [rule for rule in rules if every_rule or rule not in defaults]:
        rows = table("Rule", "Kind", "Settings", "Response")
        for rule in listed:
            rows.add_row(plain(rule.name), rule.kind, plain(_settings(rule)), _response(policy, rule))
        out.print(rows, "")
    if policy.grants:
        rows = table("Grant", "Level")
        for line in policy.grants[:MOST_ROWS]:
            rows.add_row(plain(describe(line.grant.scope)), line.level)
        out.print(rows, "")

    unlisted = f" ({len(rules) - len(listed)} are defaults, which --all lists)" if listed != rules else ""
    revoking = sum(bool(rule.revoke_to) and policy.enforces(rule) for rule in rules)
    names = {rule.name for rule in rules}
    off = [rule.name for rule in defaults if rule.name not in names]
    facts = {
        "Rules": f"{len(rules)}{unlisted}; {revoking} can revoke",
        "Turned off": ", ".join(off) if len(off) <= _MOST_NAMED else f"{len(off)} default rules",
        "Grants": f"{len(policy.grants):,}; whatever has none is at {policy.default_level}",
        "Hooks": ", ".join(hook.name for hook in policy.hooks) or "none",
        "Alertmanagers": len(policy.alertmanagers) or "none",
        "Tokens": ", ".join(token.name for token in policy.tokens) or "none",
        "Digest": policy.digest,
    }
    for label, fact in facts.items():
        if fact:
            out.print(plain(f"{label:14}", "dim"), plain(fact), soft_wrap=True)


def warnings_on(policy: Policy) -> Iterator[str]:
    """What loads, but may not be what was meant."""
    if policy.mode == "observe":
        yield "the policy only observes, so no rule revokes anything"
    elif not any(rule.revoke_to and policy.enforces(rule) for rule in policy.rules_of(Rule)):
        yield "no rule revokes anything"
    for hook in policy.hooks:
        try:
            signer_of(hook)
        except BadSecret as problem:
            yield str(problem)
    yield from policy.token_problems()


def _response(policy: Policy, rule: Rule) -> str:
    verb = "revoke" if policy.enforces(rule) else "would revoke"
    return f"{verb} to {rule.revoke_to}" if rule.revoke_to else "alert"


def _settings(rule: Rule) -> str:
    """Those that it states, its own kind's first."""
    stated = [name for name in type(rule).model_fields if name in rule.model_fields_set - _IN_OTHER_COLUMNS]
    ordered = sorted(stated, key=lambda name: name in Rule.model_fields)
    return flow({name: getattr(rule, name) for name in ordered})[1:-1]
