"""Prints a trigger's story, with a small chart."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich.text import Text

from tygel.autonomy.advice import way_back
from tygel.autonomy.scope import describe, versions_of
from tygel.cli.show import Json, headline, out, plain, rate, say, utc
from tygel.figures import percent

HEIGHT = 6
MOST_LISTED = 10
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MARKS = {"onset": "o", "release": "R", "trigger": "▲"}
_IN_ASCII = str.maketrans("▁▂▃▄▅▆▇█▲┄·│└─", "__..::##^-.|+-")
_MARGIN = 9
# The rest of the evidence is in the summary or the chart already.
_FACTS = {
    "agents": "Agents",
    "actor": "By",
    "reason": "Reason",
    "suite": "Suite",
    "dimension": "Dimension",
    "failed_cases": "Failed cases",
    "approver": "Approver",
    "instances": "Instances",
    "run_ids": "Sample runs",
}


def show_story(story: Json, replayed: bool) -> None:
    trigger = story["trigger"]
    out.print(headline(trigger), soft_wrap=True)
    say(trigger["summary"])
    if story["chart"]:
        out.print()
        for line in _chart(story["chart"], story["history"]):
            line.plain = line.plain.translate(_IN_ASCII) if out.options.ascii_only else line.plain
            out.print(line, soft_wrap=True)
    _section([(utc(step["time"]), step["what"]) for step in story["history"]])
    _section([*_advice(trigger), *_evidence(trigger["evidence"]), *_references(trigger)])
    if story["restore_command"]:
        out.print("\nIf this had been live, it would be lifted by:" if replayed else "\nTo lift the cap:")
        say(f"  {story['restore_command']}", "bold")


def _section(rows: Sequence[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in rows) + 2
    out.print()
    for label, text in rows:
        out.print(Text.assemble((label.ljust(width), "dim"), plain(text)), soft_wrap=True)


def _evidence(evidence: Json) -> Iterator[tuple[str, str]]:
    if interval := evidence.get("interval"):
        yield "Rate", f"{rate(evidence)} (95%: {percent(interval[0])} to {percent(interval[1])})"
    if control := evidence.get("control"):
        yield "Beside it", f"{rate(control)} of {control['n']:,} runs"
    yield from _under("Worst in", map(_slice, evidence.get("slices", ())))
    if errors := evidence.get("error_classes"):
        yield "Errors", ", ".join(f"{name} ({runs:,})" for name, runs in errors.items())
    yield from _under("Event", (f"{name}={value}" for name, value in evidence.get("event", {}).items()))
    for key, label in _FACTS.items():
        fact = evidence.get(key) or []
        yield from _under(label, map(str, fact[:MOST_LISTED] if isinstance(fact, list) else [fact]))


def _slice(part: Json) -> str:
    usual = f", against {percent(part['reference'])}" if part.get("reference") is not None else ""
    return f"{part['key']} {part['value']}: {rate(part)} of {part['n']:,}{usual}"


def _under(label: str, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if number else label, line) for number, line in enumerate(lines))


def _advice(trigger: Json) -> Iterator[tuple[str, str]]:
    if trigger["suspects"]:
        several = " (the data cannot tell them apart)" if trigger["metric"] and len(trigger["suspects"]) > 1 else ""
        yield "Suspect", ", ".join(trigger["suspects"]) + several
    elif trigger["metric"]:
        yield "Suspect", "no version explains it"
    if back := way_back(trigger["scope"], trigger["rollback_to"]):
        yield "Roll back to", back


def _references(trigger: Json) -> Iterator[tuple[str, str]]:
    ran = {**trigger["evidence"].get("configuration", {}), **trigger["scope"]}
    if versions_of(ran):
        yield "Ran as", describe(ran)
    yield "Trigger", f"{trigger['id']}, rule {trigger['rule']} ({trigger['kind']})"
    yield from (
        (label, trigger[key]) for label, key in (("Console", "url"), ("Runbook", "runbook_url")) if trigger[key]
    )


def _chart(chart: Json, history: Sequence[Json]) -> Iterator[Text]:
    """A column for each step, in red where most of its runs are in the trigger's scope."""
    points, metric, step = chart["points"], chart["metric"], chart["step_seconds"]
    values = [(point["k"] / point["n"] if metric else point["n"]) if point["n"] else None for point in points]
    reference = chart["reference"] if metric else None
    top = max([reference or 0, *(value or 0 for value in values)]) or 1
    reference_row = min(HEIGHT - 1, int(reference / top * HEIGHT)) if reference else None
    width = 2 if len(points) <= 32 else 1

    each = f"{step // 60} min" if step >= 60 else f"{step} s"
    dashes = f"; ┄ is {percent(reference)}" if reference else ""
    yield plain(f"{f'{metric} rate' if metric else 'runs'} per {each}{dashes}; · is no runs", "dim")
    for row in reversed(range(HEIGHT)):
        label = percent(top) if metric else f"{top:,}"
        line = Text(f"{label if row == HEIGHT - 1 else '' if row else '0':>{_MARGIN - 2}} │")
        for point, value in zip(points, values, strict=True):
            eighths = min(8, max(0, math.ceil((value or 0) / top * HEIGHT * 8) - 8 * row))
            if eighths:
                line.append(_BLOCKS[eighths] * width, "red" if 2 * point["inside_n"] > point["n"] else "cyan")
            else:
                line.append(("·" if value is None and not row else "┄" if row == reference_row else " ") * width, "dim")
        yield line
    yield from _axis(points, step, width, history)


def _axis(points: Sequence[Json], step: int, width: int, history: Sequence[Json]) -> Iterator[Text]:
    start = datetime.fromisoformat(points[0]["time"])
    axis = ["─"] * (len(points) * width)
    # Where two fall in one column, the trigger shows before a release, and a release before the onset.
    for kind, mark in _MARKS.items():
        for time in (datetime.fromisoformat(happening["time"]) for happening in history if happening["kind"] == kind):
            if 0 <= (column := math.floor((time - start).total_seconds() / step * width)) < len(axis):
                axis[column] = mark
    first, last = (point["time"][11:16] for point in (points[0], points[-1]))
    key = "  ".join(f"{mark} {kind}" for kind, mark in _MARKS.items() if mark in axis)
    yield Text(f"{'└':>{_MARGIN}}{''.join(axis)}")
    yield Text(f"{'':{_MARGIN}}{first}{f' {key} ':^{max(0, len(axis) - 10)}}{last}", "dim")
