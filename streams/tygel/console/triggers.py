"""The list of triggers, and the page that a trigger's `url` opens."""

from typing import Literal

from fastapi import HTTPException, Request, Response

from tygel.autonomy.gate import verdict
from tygel.console.page import Reader, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import by_urgency
from tygel.console.steps import steps_for
from tygel.reports.deliveries import announcements_of, deliveries_of
from tygel.web.services import Monitor

_REFERENCES = {"limit": "limit", "canary": "version beside it"}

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
    book = services.ledger.book
    trigger = book.triggers.get(trigger_id)
    if not (trigger and caller.sees(trigger)):
        raise HTTPException(404, "no trigger that you may see has this id")
    messages = announcements_of(book, trigger.id)
    subject = {**trigger.evidence.get("configuration", {}), **trigger.scope}
    present = verdict(book, subject, stalled=services.stalled())
    others = (book.triggers[id] for id in present.trigger_ids if id != trigger.id)
    return render(
        request,
        "trigger.html",
        trigger=trigger,
        subject=subject,
        level_now=present.level,
        other_caps=by_urgency(others, caller),
        steps=steps_for(trigger, book),
        chart=None,
        history=[],
        tones={},
        reference_name=_REFERENCES.get(trigger.kind, "baseline"),
        messages=messages,
        deliveries=deliveries_of(services.database, book, messages),
        alertmanagers=len(services.policy.alertmanagers),
    )
