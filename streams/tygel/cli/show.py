"""Tables for the terminal. Whatever an agent or a policy named is printed as plain text, never as markup."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from io import TextIOWrapper
from itertools import islice
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tygel.autonomy.advice import briefly, subject_of, way_back
from tygel.autonomy.levels import lowest
from tygel.autonomy.scope import describe
from tygel.events.types import AGENT_KEYS
from tygel.figures import percent

Json = Mapping[str, Any]

MOST_ROWS = 60
_COLUMNS = {"failure": "Failed", "override": "Overridden", "refusal": "Refused", "attack_success": "Attacks won"}
_STATE_COLOURS = {
    "revoked": "bold red",
    "blind": "bold magenta",
    "drifting": "yellow",
    "insufficient_evidence": "cyan",
    "healthy": "green",
    "idle": "dim",
}
_MOST_NOTES = 10
# In a narrower terminal, two rates are left out and the level goes under the state.
_WIDE = 130

# A name that the terminal's encoding lacks must not end the command.
if isinstance(sys.stdout, TextIOWrapper):
    sys.stdout.reconfigure(errors="backslashreplace")
# In a pipe, each row stays on one line.
_width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else 250
out = Console(highlight=False, markup=False, emoji=False, width=_width)
err = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    """Control characters could drive the terminal, so they are shown escaped."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text)), style)


def say(text: str, style: str = "") -> None:
    """One line, left for the terminal to wrap, so that it can be copied whole."""
    out.print(plain(text, style), soft_wrap=True)


def heading(text: str) -> None:
    out.print()
    out.print(plain(text, "bold"))


def table(*headers: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        made.add_column(header, overflow="fold")
    return made


def show_table(title: str, columns: Sequence[str], cells: Iterable[Sequence[object]]) -> None:
    if not (rows := list(cells)):
        return
    heading(title)
    made = table(*columns)
    for row in rows[:MOST_ROWS]:
        made.add_row(*map(plain, row))
    out.print(made)
    say_left_out(len(rows), "rows")


def rate(count: Mapping[str, int]) -> str:
    return percent(count["k"] / count["n"]) if count["n"] else "no data"


def utc(time: str) -> str:
    return f"{time[:19].replace('T', ' ')} UTC"


def headline(trigger: Json) -> Text:
    about = subject_of(trigger["scope"], trigger["suspects"])
    revokes = trigger["response"] == "revoke"
    verb = ("REVOKED" if trigger["enforced"] else "WOULD REVOKE") if revokes else "ALERT"
    colour = "dim" if trigger["status"] != "firing" else "bold red" if revokes else "yellow"
    change = ""
    if revokes:
        before, cap = trigger["from_level"], trigger["revoke_to"]
        change = f": {before} -> {cap}" if lowest([before, cap]) != before else f": capped at {cap}"
    closed = "" if trigger["status"] == "firing" else f" ({trigger['status']})"
    return plain(f"{verb} {about}{change}{closed}", colour)


def show_triggers(triggers: Sequence[Json]) -> None:
    """Standing revocations first."""
    ordered = sorted(triggers, key=lambda t: (t["status"] != "firing", t["response"] != "revoke", t["time"]))
    for trigger in ordered[:MOST_ROWS]:
        out.print(headline(trigger), soft_wrap=True)
        lines = [plain(trigger["summary"])]
        if trigger["suspects"]:
            back = (
                f"; roll back to {changes}" if (changes := way_back(trigger["scope"], trigger["rollback_to"])) else ""
            )
            lines.append(plain(f"suspect: {', '.join(trigger['suspects'])}{back}"))
        lines.append(plain(f"{utc(trigger['time'])}, rule {trigger['rule']}, {trigger['id']}", "dim"))
        for line in lines:
            out.print(" ", line, soft_wrap=True)
    say_left_out(len(ordered), "triggers")


def show_configurations(overview: Json) -> None:
    """Worst first. Each is named by the versions that tell it from its agent's others."""
    wide = out.width >= _WIDE
    columns = dict(islice(_COLUMNS.items(), None if wide else 2))
    rows = table("Configuration", *(("State", "Level") if wide else ("State, level",)), "Runs", *columns.values())
    for column in rows.columns[1:]:
        column.no_wrap = True
    for column in rows.columns[-len(columns) - 1 :]:
        column.justify = "right"
    notes = []
    for row in overview["worst"]:
        varying = overview["varying"][row["agent"]]
        name = describe(briefly(row, varying) if row["runs"] else {key: row[key] for key in AGENT_KEYS})
        standing = plain(row["state"], _STATE_COLOURS[row["state"]]), plain(row["level"])
        rates = (rate(row["metrics"][metric]) for metric in columns)
        rows.add_row(plain(name), *(standing if wide else [Text("\n").join(standing)]), f"{row['runs']:,}", *rates)
        if row["state"] in ("blind", "insufficient_evidence"):
            notes.append(plain(f"{name}: {row['state_reason']}", "dim"))
    out.print(rows if overview["worst"] else "No runs.")
    say_left_out(sum(overview["states"].values()), "configurations", len(overview["worst"]))
    for note in notes[:_MOST_NOTES]:
        out.print(note, soft_wrap=True)


def count_states(states: Mapping[str, int]) -> Text:
    return Text(", ").join(Text(f"{states[s]:,} {s}", colour) for s, colour in _STATE_COLOURS.items() if states[s])


def say_left_out(count: int, what: str, shown: int = MOST_ROWS) -> None:
    if count > shown:
        out.print(f"... and {count - shown:,} more {what}; --json has them all.")
