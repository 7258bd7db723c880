"""`tygel policy`."""

from pathlib import Path
from typing import Annotated

import typer

from tygel.cli.options import PolicyFile

app = typer.Typer(help="Check or propose a policy.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The policy file. Without it, the default rules.")] = None,
    policy: PolicyFile = None,
) -> None:
    """Load a policy, and list the rules that it puts in force."""
    from tygel.cli.show import out, plain, table
    from tygel.policy.load import load_policy
    from tygel.policy.rule import Rule

    loaded = load_policy(file or policy)
    rules = table("Rule", "Kind", "Metric", "Response")
    for rule in loaded.rules_of(Rule):
        verb = "revoke" if loaded.enforces(rule) else "would revoke"
        rules.add_row(
            plain(rule.name), rule.kind, rule.metric_name, f"{verb} to {rule.revoke_to}" if rule.revoke_to else "alert"
        )
    out.print(rules)
    out.print(f"\nThe policy is valid. Grants: {len(loaded.grants)}. Hooks: {len(loaded.hooks)}.")
    out.print(loaded.digest)
