"""Tables for the terminal. Whatever an agent or a policy named is printed as plain text, never as markup."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tygel.autonomy.scope import describe
from tygel.events.types import CONFIGURATION_KEYS

MOST_ROWS = 60
_COLUMNS = {"failure": "Failed", "override": "Overridden", "refusal": "Refused", "attack_success": "Attacks won"}

out = Console(highlight=False, markup=False, emoji=False)
err = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    """Control characters could drive the terminal, so they are shown escaped."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text)), style)


def table(*headers: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        made.add_column(header, overflow="fold")
    return made


def rate(count: Mapping[str, int]) -> str:
    return f"{count['k'] / count['n']:.1%}" if count["n"] else "no data"


def show_triggers(triggers: Sequence[Mapping[str, Any]]) -> None:
    """Standing revocations first."""
    ordered = sorted(triggers, key=lambda t: (t["status"] != "firing", t["response"] != "revoke", t["time"]))
    for trigger in ordered[:MOST_ROWS]:
        revokes = trigger["response"] == "revoke"
        verb = ("REVOKED" if trigger["enforced"] else "WOULD REVOKE") if revokes else "ALERT"
        colour = "dim" if trigger["status"] != "firing" else "bold red" if revokes else "yellow"
        change = f": {trigger['from_level']} -> {trigger['revoke_to']}" if revokes else ""
        closed = "" if trigger["status"] == "firing" else f" ({trigger['status']})"
        out.print(plain(f"{verb} {describe(trigger['scope'])}{change}{closed}", colour))
        out.print(plain(f"  {trigger['summary']}"))
        if trigger["suspects"]:
            back = describe(trigger["rollback_to"]) if trigger["rollback_to"] else "no earlier version"
            out.print(plain(f"  suspect: {', '.join(trigger['suspects'])}; roll back to {back}"))
        out.print(
            plain(f"  {trigger['time'][:19].replace('T', ' ')} UTC, rule {trigger['rule']}, {trigger['id']}", "dim")
        )
    _say_left_out(len(ordered), "triggers")


def show_configurations(configurations: Sequence[Mapping[str, Any]]) -> None:
    rows = table("Configuration", "Level", "Runs", *_COLUMNS.values())
    for row in sorted(configurations, key=lambda row: not row["trigger_ids"])[:MOST_ROWS]:
        rows.add_row(
            plain(describe({key: row[key] for key in CONFIGURATION_KEYS})),
            plain(row["level"], "red" if row["trigger_ids"] else ""),
            f"{row['runs']:,}",
            *(rate(row["metrics"][metric]) for metric in _COLUMNS),
        )
    out.print(rows if configurations else "No runs.")
    _say_left_out(len(configurations), "configurations")


def _say_left_out(count: int, what: str) -> None:
    if count > MOST_ROWS:
        out.print(f"... and {count - MOST_ROWS:,} more {what}; --json has them all.")
