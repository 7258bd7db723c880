"""`tygel policy`."""

from pathlib import Path
from typing import Annotated

import typer

from tygel.autonomy.levels import Level
from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, DataFolder, PolicyFile, Url

app = typer.Typer(help="Check or propose a policy.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The policy file. Without it, the default rules.")] = None,
    policy: PolicyFile = None,
) -> None:
    """Load a policy, and list the rules that it puts in force."""
    from tygel.cli.show import err, out, plain, table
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
    for problem in loaded.token_problems():
        err.print(plain(f"warning: {problem}"))


@app.command()
def init(
    files: Annotated[list[Path] | None, typer.Argument(help="Event files. Without any, ask a running server.")] = None,
    level: Annotated[
        Level | None, typer.Option(help="Grant this to what is sound. Without it, each keeps the level that it has.")
    ] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
) -> None:
    """Print a policy with grants and limits that fit the traffic seen so far."""
    if not files:
        from tygel.cli.client import Client

        proposal = Client(url, data).call("GET", "/v1/policy/proposal", params={"level": level} if level else {})
        print(proposal["policy"], end="")
        return

    from tygel.cli.backtest import backtest
    from tygel.cli.show import err
    from tygel.reports.proposal import propose

    with backtest(files, None) as done:
        print(propose(done.database, done.book, done.result.configurations, level), end="")
    if count := len(done.result.triggers):
        err.print(f"The default rules found {count:,} triggers in this traffic; `tygel replay` shows them.")
