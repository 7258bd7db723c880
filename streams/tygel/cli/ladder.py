"""The commands that move an agent on the ladder."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from tygel.autonomy.levels import Level
from tygel.cli import assurance
from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, Url

app = typer.Typer()
app.add_typer(assurance.app)

Words = Annotated[
    list[str], typer.Argument(metavar="AGENT [KEY=VALUE]...", help="The scope, such as: hr prompt=p-8 tenant=nordic")
]
Reason = Annotated[str, typer.Option(help="Why. It goes on the ledger under your token's name.")]


@app.command()
def gate(
    scope: Words,
    at: Annotated[str | None, typer.Option(help="A past moment, such as 2027-01-02T10:00:00Z.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Ask what an agent may do now, or might at a past moment."""
    from tygel.autonomy.scope import parse_scope
    from tygel.cli.client import Client

    def tell(answer: Any) -> list[str]:
        return [
            f"{answer['level']} (writes: {answer['writes']})",
            *(f"  capped by {id}" for id in answer["trigger_ids"]),
        ]

    query = parse_scope(scope) | ({} if at is None else {"at": at})
    _show(Client(url, data).call("GET", "/v1/autonomy", params=query), as_json, tell)


@app.command()
def revoke(
    scope: Words,
    reason: Reason,
    to: Annotated[Level, typer.Option(help="The highest level that is left.")] = "shadow",
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Cap an agent, version, tenant or tool. The cap stands until someone restores it."""
    from tygel.cli.show import out, show_triggers

    trigger = _post(url, data, "revocations", scope, revoke_to=to, reason=reason)
    if as_json:
        print(json.dumps(trigger), flush=True)
    else:
        show_triggers([trigger])
        out.print(f"Runs that were in flight: tygel drain {trigger['id']}")
    _warn_if_unseen(url, data, trigger["scope"])


def _warn_if_unseen(url: str, data: Path, scope: dict[str, str]) -> None:
    """A misspelt name is revoked as readily as a real one. The cap stands whether or not this can be checked."""
    from tygel.autonomy.scope import describe
    from tygel.cli.client import CallFailed, Client
    from tygel.cli.show import err, plain

    ran = {key: value for key, value in scope.items() if key != "tool"}
    with suppress(CallFailed):
        found = Client(url, data).call("GET", "/v1/configurations", params={**ran, "limit": 1}, timeout=5)
        if not found["configurations"]:
            err.print(plain(f"warning: nothing has been seen to run as {describe(ran)}; check the names", "yellow"))


@app.command()
def restore(
    resolution: Annotated[
        Literal["fixed", "false_alarm", "accepted"],
        typer.Option(help="`fixed` needs a newer passing evaluation. The others leave a review owed."),
    ],
    reason: Reason,
    trigger_ids: Annotated[list[str] | None, typer.Argument(metavar="[TRIGGER_ID]...")] = None,
    agent: Annotated[str | None, typer.Option(help="Instead of ids: all of this agent's standing revocations.")] = None,
    rule: Annotated[str | None, typer.Option(help="Instead of ids: all of this rule's standing revocations.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Lift the caps of one trigger or a group. Either all are lifted, or none."""
    from tygel.cli.client import CallFailed, Client
    from tygel.cli.show import out, show_triggers

    group = {key: value for key, value in (("agent", agent), ("rule", rule)) if value is not None}
    if bool(group) == bool(trigger_ids):
        raise typer.BadParameter("name the triggers by their ids, or by --agent or --rule")
    if group:
        standing = Client(url, data).everything("triggers", status="firing", response="revoke", **group)
        if not (trigger_ids := [trigger["id"] for trigger in standing]):
            raise CallFailed("no such revocation stands")
    answer = _post(url, data, "restorations", None, trigger_ids=trigger_ids, resolution=resolution, reason=reason)
    if as_json:
        print(json.dumps(answer))
        return
    show_triggers(answer["triggers"])
    if resolution != "fixed":
        out.print("A review is owed; see `tygel reviews`.")


@app.command()
def promote(
    scope: Words,
    to: Annotated[Level, typer.Option(help="The next rung.")],
    reason: Reason,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say whether it would be allowed.")] = False,
    tenants: Annotated[list[str] | None, typer.Option("--canary-tenant", help="A tenant that a canary admits.")] = None,
    max_runs: Annotated[int | None, typer.Option(help="A canary stops at this many runs.")] = None,
    max_failures: Annotated[int | None, typer.Option(help="A canary stops past this many failures.")] = None,
    duration: Annotated[str | None, typer.Option(help="A canary stops after this long, such as 48h.")] = None,
    rollback_to: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A canary's way back.")] = None,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Grant the next rung, if the release gates are passed. A refusal lists what is missing."""
    from tygel.autonomy.scope import describe, parse_scope

    back = parse_scope(rollback_to) if rollback_to else None
    limits = {
        "tenants": tenants,
        "max_runs": max_runs,
        "max_failures": max_failures,
        "duration": duration,
        "rollback_to": back,
    }
    canary = {key: value for key, value in limits.items() if value is not None} or None
    path = "promotions?dry_run=true" if dry_run else "promotions"

    def tell(done: Any) -> list[str]:
        lines = [
            f"{'WOULD PROMOTE' if dry_run else 'PROMOTED'} {describe(done['scope'])}: {done['from_level']} -> {to}"
        ]
        if frozen := done["canary"]:
            lines += [
                f"  stops at {frozen['max_runs']:,} runs, past {frozen['max_failures']:,} failures, "
                f"or at {frozen['ends_at'][:19]}Z",
                f"  tenants: {', '.join(frozen['tenants'] or ['all'])}",
                f"  roll back to: {describe(frozen['rollback_to']) if frozen['rollback_to'] else 'no earlier version'}",
            ]
        return lines

    _show(_post(url, data, path, scope, level=to, reason=reason, canary=canary), as_json, tell)


@app.command()
def break_glass(
    scope: Words,
    to: Annotated[Level, typer.Option(help="The level that is needed. Never above the grant.")],
    reason: Reason,
    duration: Annotated[str, typer.Option("--for", help="How long it lasts.")] = "15m",
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Ease the caps on one tenant or tool for a short time. It leaves a review owed."""
    from tygel.autonomy.scope import describe

    def tell(glass: Any) -> list[str]:
        until = f"{glass['expires_at'][:19]}Z"
        return [f"BREAK-GLASS {describe(glass['scope'])}: up to {to} until {until}", f"  review owed: {glass['id']}"]

    _show(_post(url, data, "break-glass", scope, level=to, reason=reason, duration=duration), as_json, tell)


@app.command()
def reviews(url: Url = DEFAULT_URL, data: DataFolder = DEFAULT_DATA, as_json: AsJson = False) -> None:
    """List the reviews that are owed."""
    from tygel.autonomy.scope import describe
    from tygel.cli.client import Client

    def tell(answer: Any) -> list[str]:
        return [
            f"{owed['id']}  {owed['kind']} on {describe(owed['scope'])}, by {owed['actor']} "
            f"at {owed['owed_since'][:19]}Z: {owed['reason']}"
            for owed in answer["reviews"]
        ] or ["No review is owed."]

    _show({"reviews": Client(url, data).everything("reviews")}, as_json, tell)


@app.command()
def settle(
    review_id: Annotated[str, typer.Argument(help="As `tygel reviews` lists it.")],
    reason: Annotated[str, typer.Option(help="What the review found.")],
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Record that an owed review has been held."""
    review = _post(url, data, f"reviews/{quote(review_id, safe='')}/settlement", None, reason=reason)
    _show(review, as_json, lambda settled: [f"SETTLED {settled['id']}"])


def _post(url: str, data: Path, path: str, words: list[str] | None, **body: Any) -> Any:
    from tygel.autonomy.scope import parse_scope
    from tygel.cli.client import Client

    scope = {"scope": parse_scope(words)} if words else {}
    return Client(url, data).call("POST", f"/v1/{path}", json={**scope, **body})


def _show(answer: Any, as_json: bool, tell: Callable[[Any], list[str]]) -> None:
    from tygel.cli.show import say

    if as_json:
        print(json.dumps(answer))
        return
    for line in tell(answer):
        say(line)
