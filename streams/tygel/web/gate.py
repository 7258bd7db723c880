"""The gate: what may this agent do now? It answers from memory."""

from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from tygel.autonomy.gate import Verdict, verdict
from tygel.autonomy.levels import Level, Writes, writes_at
from tygel.autonomy.scope import SCOPE_KEYS
from tygel.events.fields import MAX_TEXT, RFC3339, Time
from tygel.web.access import Caller, needs
from tygel.web.problems import refuse_unknown_parameters
from tygel.web.services import Services

VALID_FOR = timedelta(seconds=10)
QUERY_KEYS = [*SCOPE_KEYS, "requested_model"]

router = APIRouter(tags=["gate"])


class Autonomy(BaseModel):
    level: Level
    writes: Writes
    trigger_ids: list[str]
    sequence: int
    valid_until: datetime


_PARAMETERS = [
    {
        "name": key,
        "in": "query",
        "required": key == "agent",
        "schema": {"type": "string", "maxLength": MAX_TEXT, "minLength": int(key == "agent")},
    }
    for key in QUERY_KEYS
] + [
    {
        "name": "at",
        "in": "query",
        "description": "A past moment. The answer is what the ledger said then, and has already expired.",
        "schema": {"type": "string", "format": "date-time", "pattern": RFC3339},
    }
]
_time, _moment = TypeAdapter[str](Time), TypeAdapter[datetime](AwareDatetime)


# The parameters are read by hand: declaring thirteen of them would double the time that an answer takes.
@router.get("/v1/autonomy", response_model=Autonomy, openapi_extra={"parameters": _PARAMETERS})
async def get_autonomy(request: Request, caller: Annotated[Caller, needs("gate", "read")]) -> Response:
    """A key that is left out never escapes a cap and never earns a grant. The role `read` may only ask with `at`."""
    refuse_unknown_parameters(request, [*QUERY_KEYS, "at"])
    asked = dict(request.query_params)
    if len(asked) < len(request.query_params.multi_items()):
        raise HTTPException(422, "a parameter is given twice")
    services: Services = request.app.state.services
    if "at" in asked:
        answer = await run_in_threadpool(_then, services, caller, _parse_moment(asked.pop("at")), asked)
    elif "gate" in caller.roles:
        answer = ask(services, caller, asked)
    else:
        raise HTTPException(403, "this needs a token with the role gate")
    return Response(answer.model_dump_json(), media_type="application/json", headers={"Cache-Control": "no-store"})


def ask(services: Services, caller: Caller, asked: dict[str, str]) -> Autonomy:
    book, now = services.ledger.book, services.ledger.clock()
    # Read first: an answer may then rest on a later entry than it says, but never on an earlier one.
    sequence = book.sequence
    query = _query(services, caller, asked)
    if (alias := query.pop("requested_model", None)) and (model := services.served_models.model_for(query, alias)):
        query.setdefault("model_version", model)
    seen = services.served_models.roster_of(query["agent"])
    judged = verdict(book, query, stalled=services.stalled(), now=now, seen=seen)
    return _answer(judged, sequence, min(now + VALID_FOR, judged.expires_at or now + VALID_FOR))


def _then(services: Services, caller: Caller, moment: datetime, asked: dict[str, str]) -> Autonomy:
    query = _query(services, caller, asked)
    if "requested_model" in query:
        raise HTTPException(422, "requested_model: the ledger does not say what it stood for then; use model_version")
    if moment > services.ledger.clock():
        raise HTTPException(422, "at: should be in the past")
    past = services.ledger.book.as_of(moment, query["agent"])
    return _answer(verdict(past, query, now=moment), past.sequence, moment)


def _query(services: Services, caller: Caller, asked: dict[str, str]) -> dict[str, str]:
    if not asked.get("agent"):
        raise HTTPException(422, "agent: is required")
    for key, value in asked.items():
        if len(value) > MAX_TEXT:
            raise HTTPException(422, f"{key}: should have at most {MAX_TEXT} characters")
    if services.ledger.book.policy is None:
        raise HTTPException(503, "the ledger is not loaded yet", {"Retry-After": "1"})
    query = caller.completed({key: value for key, value in asked.items() if value})
    caller.require(query)
    return query


def _answer(judged: Verdict, sequence: int, valid_until: datetime) -> Autonomy:
    return Autonomy(
        level=judged.level,
        writes=writes_at(judged.level),
        trigger_ids=judged.trigger_ids,
        sequence=sequence,
        valid_until=valid_until,
    )


def _parse_moment(text: str) -> datetime:
    try:
        # An offset's plus sign, left unescaped in an address, arrives as a space.
        return _moment.validate_python(_time.validate_python(text[:19] + text[19:].replace(" ", "+")))
    except ValidationError:
        raise HTTPException(422, "at: should be an RFC 3339 time, such as 2027-01-02T10:00:00Z") from None
