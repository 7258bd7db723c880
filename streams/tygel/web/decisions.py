"""People's decisions. The actor is whoever holds the token."""

from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import GlassBroken, Promoted
from tygel.autonomy.trigger import Trigger
from tygel.ledger import requests
from tygel.ledger.desk import Desk
from tygel.ledger.requests import Emergency, NotFound, Promotion, Restoration, Revocation
from tygel.policy.access import authority_name
from tygel.reports.reviews import Review, reviews_owed
from tygel.web.access import Caller, needs
from tygel.web.bodies import SmallBody
from tygel.web.lists import trigger_for
from tygel.web.problems import problems
from tygel.web.services import Monitor, Services

RECORDING_SECONDS = 3.0

router = APIRouter(prefix="/v1", tags=["decisions"], route_class=SmallBody, responses=problems(400, 408, 413))


class Restorations(BaseModel):
    triggers: list[Trigger]


def desk_of(services: Services, caller: Caller, urgent: bool = False) -> Desk:
    """A reloaded token works a moment before the ledger says that it may, and an audit goes by the ledger."""
    name = authority_name(caller.name)

    def recorded(book: Book) -> bool:
        return book.policy is not None and book.policy.authorities.get(name) == services.policy.authorities.get(name)

    if not services.ledger.wait_until(recorded, RECORDING_SECONDS) and not (urgent and services.ledger.book.policy):
        raise HTTPException(503, "the ledger does not have the policy that names this token yet", {"Retry-After": "1"})
    return Desk(
        services.database, services.ledger, services.policy, caller.name, services.public_url, services.stalled()
    )


@router.post("/revocations")
def revoke(request: Revocation, services: Monitor, caller: Annotated[Caller, needs("revoke")]) -> Trigger:
    """Caps a scope until someone restores it. Asking again changes nothing, unless it is for a lower level."""
    caller.require(request.subject)
    return desk_of(services, caller, urgent=True).revoke(request)


@router.post("/restorations", responses=problems(404, 409))
def restore(request: Restoration, services: Monitor, caller: Annotated[Caller, needs("restore")]) -> Restorations:
    """Restores all of the triggers, or none. `fixed` needs a passing evaluation that is newer than each."""
    services.ledger.catch_up()
    for id in request.trigger_ids:
        caller.require(trigger_for(services, caller, id).scope)
    return Restorations(triggers=desk_of(services, caller).restore(request))


@router.post("/promotions", responses=problems(409))
def promote(
    request: Promotion, services: Monitor, caller: Annotated[Caller, needs("promote")], dry_run: bool = False
) -> Promoted:
    """Grants a scope the next rung, if it passes the release gates. With `dry_run`, only says whether it would."""
    caller.require(request.subject)
    return desk_of(services, caller).promote(request, dry_run)


@router.post("/break-glass", responses=problems(409))
def break_glass(request: Emergency, services: Monitor, caller: Annotated[Caller, needs("restore")]) -> GlassBroken:
    """Eases the caps on one tenant or tool of an agent for a short time, and leaves a review owed."""
    caller.require(request.subject)
    return desk_of(services, caller).break_glass(request)


@router.post("/reviews/{id}/settlement", responses=problems(404, 409))
def settle_review(
    id: str, request: requests.Request, services: Monitor, caller: Annotated[Caller, needs("restore")]
) -> Review:
    """Records that an owed review has been held. Answers the review as it stood."""
    services.ledger.catch_up()
    review = next((review for review in reviews_owed(services.ledger.book) if review.id == id), None)
    if not (review and caller.covers(review.scope)):
        raise NotFound("no review with that id is owed")
    desk_of(services, caller).settle(id, request)
    return review
