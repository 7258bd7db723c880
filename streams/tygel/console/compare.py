"""Two versions of one agent, side by side."""

from fastapi import HTTPException, Request, Response

from tygel.console.page import Reader, page_router, render
from tygel.events.types import CONFIGURATION_KEYS
from tygel.ledger.requests import NotFound
from tygel.reports.compare import Line, compare
from tygel.web.services import Monitor

router = page_router()


@router.get("/compare")
def compare_page(request: Request, services: Monitor, caller: Reader, agent: str) -> Response:
    """The query holds the newer side's keys, and as `was_<key>` those in which the older side differs."""
    query = request.query_params
    newer = {key: query[key] for key in CONFIGURATION_KEYS if key in query}
    was = {key: query[f"was_{key}"] for key in CONFIGURATION_KEYS if f"was_{key}" in query and key != "agent"}
    if not was:
        raise HTTPException(400, "name the version to compare with, as in was_prompt_version=p-7")
    try:
        found = compare(services.database, services.ledger.book, services.policy, newer | was, newer, caller.sql())
    except NotFound as error:
        raise HTTPException(404, str(error)) from None
    stages: dict[str, list[Line]] = {}
    for line in found.lines:
        stages.setdefault(line.stage, []).append(line)
    return render(
        request,
        "compare.html",
        agent=agent,
        environment=newer.get("environment"),
        differs=found.differs,
        stages={
            stage: [(line, _tone(line)) for line in sorted(lines, key=_urgency)] for stage, lines in stages.items()
        },
    )


def _tone(line: Line) -> str:
    if line.finding in ("not_comparable", "no_difference_shown"):
        return "missing" if line.finding == "not_comparable" else "quiet"
    more_is_better = line.stage == "evaluation" or line.dimension == "task_success"
    if (line.finding == "higher") == more_is_better:
        return "info"
    return "bad" if line.blocking else "warn"


def _urgency(line: Line) -> tuple[object, ...]:
    return not line.blocking, ("bad", "warn", "info", "quiet", "missing").index(_tone(line))
