"""The list of triggers, and the page that a trigger's `url` opens."""

import logging
from datetime import timedelta
from http import HTTPStatus
from typing import Literal

from fastapi import HTTPException, Request, Response

from tygel.autonomy.gate import verdict
from tygel.autonomy.trigger import Trigger
from tygel.console.charts import Chart, Line, Mark, Point, Reference, Volume
from tygel.console.page import Reader, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import by_urgency
from tygel.console.steps import steps_for
from tygel.console.words import runs_that, short
from tygel.reports.control.obedience import obedience_to
from tygel.reports.deliveries import announcements_of, deliveries_of
from tygel.reports.drain import drain_of
from tygel.reports.reviews import reviews_owed
from tygel.reports.story import Story, story_of
from tygel.store.database import StoreError
from tygel.web.services import Monitor

log = logging.getLogger(__name__)

router = page_router()


@router.get("/triggers")
def triggers_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    show: Literal["all", "caps", "alerts", "closed"] = "all",
    agent: str = "",
    q: str = "",
    page: PageNumber = 1,
) -> Response:
    found = [
        trigger
        for trigger in by_urgency(services.ledger.book.triggers.values(), caller)
        if agent in ("", trigger.scope.get("agent"))
        and any(q.casefold() in text.casefold() for text in (trigger.id, trigger.rule, *trigger.scope.values()))
    ]
    groups = {
        "all": found,
        "caps": [trigger for trigger in found if trigger.status == "firing" and trigger.caps],
        "alerts": [trigger for trigger in found if trigger.status == "firing" and not trigger.caps],
        "closed": [trigger for trigger in found if trigger.status != "firing"],
    }
    return render(
        request, "triggers.html", groups=groups, show=show, agent=agent, q=q, triggers=page_of(groups[show], page)
    )


@router.get("/triggers/{trigger_id}")
def trigger_page(request: Request, services: Monitor, caller: Reader, trigger_id: str) -> Response:
    database, book, policy = services.database, services.ledger.book, services.policy
    trigger = book.triggers.get(trigger_id)
    if not (trigger and caller.sees(trigger)):
        raise HTTPException(404, "no trigger that you may see has this id")
    messages = announcements_of(book, trigger.id)
    subject = trigger.subject
    present = verdict(book, subject, stalled=services.stalled())
    others = (book.triggers[id] for id in present.trigger_ids if id != trigger.id)
    try:
        story = story_of(database, book, policy, trigger, caller.sql_on_counts())
        drain = drain_of(database, policy, trigger, caller.sql())
        obedience = obedience_to(database, caller, [trigger])
        deliveries = deliveries_of(database, book, messages)
    except StoreError as error:
        # What was revoked, why, and the next step are all in memory.
        log.warning("a trigger's page lacks its runs: %s", error)
        story, drain, obedience, deliveries = None, None, [], []
    return render(
        request,
        "trigger.html",
        HTTPStatus.OK if story else HTTPStatus.SERVICE_UNAVAILABLE,
        trigger=trigger,
        subject=subject,
        level_now=present.level,
        other_caps=by_urgency(others, caller),
        steps=steps_for(trigger, book),
        chart=story and _chart_of(story),
        story=story,
        tones=_tones(trigger),
        drain=drain,
        obedience=obedience,
        review=next((review for review in reviews_owed(book) if review.id == trigger.id), None),
        reference_name=_reference_name(trigger),
        messages=messages,
        deliveries=deliveries,
        alertmanagers=len(policy.alertmanagers),
    )


def _chart_of(story: Story) -> Chart | None:
    trigger, chart = story.trigger, story.chart
    if not chart:
        return None
    inside = [Point(point.time, point.inside_k, point.inside_n) for point in chart.points]
    whole = [Point(point.time, point.k, point.n) for point in chart.points]
    others = [Point(a.time, a.k - b.k, a.n - b.n) for a, b in zip(whole, inside, strict=True)]
    suspect = ", ".join(f"{short(key)} {trigger.scope[key]}" for key in trigger.suspects if key in trigger.scope)
    if inside == whole:
        lines = [Line(suspect or "runs", whole)]
    elif chart.metric:
        lines = [Line("other versions", others, "quiet"), Line(suspect or "this version", inside)]
    else:
        lines = [Line("all versions", whole, "quiet"), Line(suspect or "this version", inside)]
    names = {"release": "release", "trigger": "revoked" if trigger.caps else "alert", "closed": trigger.status}
    marks = [Mark(s.time, names[s.kind], _tones(trigger)[s.kind]) for s in story.history if s.kind in names]
    step = timedelta(seconds=chart.step_seconds)
    start, end = whole[0].time, whole[-1].time + step
    if not chart.metric:
        return Volume("Runs that began", start, end, step, lines, marks)
    references = [] if chart.reference is None else [Reference(chart.reference, _reference_name(trigger))]
    return Chart(runs_that(chart.metric), start, end, step, lines, marks, references)


def _tones(trigger: Trigger) -> dict[str, str]:
    """For the kinds of step in its history."""
    return {"release": "quiet", "trigger": "bad" if trigger.caps else "warn", "closed": "info", "promotion": "info"}


def _reference_name(trigger: Trigger) -> str:
    return {"limit": "limit", "canary": "version beside it"}.get(trigger.kind, "baseline")
