"""Every change of a level, and the reviews that are owed."""

from fastapi import Request, Response

from tygel.console.page import Reader, only, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import level_changes, seen_reviews
from tygel.web.services import Monitor

router = page_router()


@router.get("/decisions")
def decisions_page(
    request: Request, services: Monitor, caller: Reader, agent: str = "", page: PageNumber = 1, reviews: PageNumber = 1
) -> Response:
    book, viewer = services.ledger.book, only(caller, agent)
    return render(
        request,
        "decisions.html",
        agent=agent,
        changes=page_of(list(level_changes(book, viewer)), page),
        reviews=page_of(seen_reviews(book, viewer), reviews),
    )
