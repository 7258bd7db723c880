"""The gate for OpenFeature, over its Remote Evaluation Protocol."""

from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError

from tygel.autonomy.levels import Level
from tygel.autonomy.scope import SPELLINGS
from tygel.clock import rfc3339
from tygel.spelling import unknown_name
from tygel.web.access import Caller, needs
from tygel.web.bodies import SmallBody
from tygel.web.gate import QUERY_KEYS, ask
from tygel.web.problems import problems

FLAG = "autonomy"
MAX_CONTEXT_KEYS = 200
Code = Literal["PARSE_ERROR", "TARGETING_KEY_MISSING", "INVALID_CONTEXT", "FLAG_NOT_FOUND"]


class Question(BaseModel):
    context: dict[str, Any] = {}


class Flag(BaseModel):
    key: str = FLAG
    value: Level
    variant: Level
    reason: Literal["TARGETING_MATCH"] = "TARGETING_MATCH"
    # The protocol allows no lists here, so `trigger_ids` is separated by commas.
    metadata: dict[str, str | int]


class Flags(BaseModel):
    flags: list[Flag]


class FlagFailure(BaseModel):
    key: str
    errorCode: Code
    errorDetails: str


class Unanswerable(Exception):
    def __init__(self, code: Code, details: str) -> None:
        self.code, self.details = code, details

    def response(self, key: str = FLAG) -> JSONResponse:
        failure = FlagFailure(key=key, errorCode=self.code, errorDetails=self.details)
        return JSONResponse(failure.model_dump(), 404 if self.code == "FLAG_NOT_FOUND" else 400)


_CONTEXT = {
    "type": "object",
    "description": "`targetingKey` is the agent. Other attributes are ignored, unless they look like a misspelt key.",
    "required": ["targetingKey"],
    "properties": {key: {"type": ["string", "integer", "null"]} for key in ("targetingKey", *QUERY_KEYS)},
    "examples": [{"targetingKey": "hr-architect", "model_version": "m-2"}],
}
_QUESTION = {"type": "object", "required": ["context"], "properties": {"context": _CONTEXT}}
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _QUESTION}}}}
_FAILURE = {"model": FlagFailure, "description": "The flag cannot be evaluated."}

router = APIRouter(
    prefix="/ofrep/v1/evaluate", tags=["gate"], route_class=SmallBody, responses={400: _FAILURE, **problems(408, 413)}
)


@router.post("/flags/{key}", response_model=Flag, responses={404: _FAILURE}, openapi_extra=_BODY)
async def evaluate_flag(key: str, request: Request, caller: Annotated[Caller, needs("gate")]) -> Any:
    """The one flag is `autonomy`. A client falls back on its own default, which must never allow writes."""
    try:
        if key != FLAG:
            raise Unanswerable("FLAG_NOT_FOUND", f"the only flag is `{FLAG}`")
        return await _evaluate(request, caller)
    except Unanswerable as failure:
        return failure.response(key)


@router.post("/flags", response_model=Flags, openapi_extra=_BODY)
async def evaluate_flags(request: Request, caller: Annotated[Caller, needs("gate")]) -> Any:
    try:
        return Flags(flags=[await _evaluate(request, caller)])
    except Unanswerable as failure:
        return failure.response()


async def _evaluate(request: Request, caller: Caller) -> Flag:
    try:
        context = Question.model_validate_json(await request.body()).context
    except ValidationError:
        raise Unanswerable("PARSE_ERROR", "the body should be a JSON object, with an object in `context`") from None
    try:
        answer = ask(request.app.state.services, caller, _query(context))
    except HTTPException as refusal:
        if refusal.status_code == 422:
            raise Unanswerable("INVALID_CONTEXT", refusal.detail) from None
        raise
    metadata: dict[str, str | int] = {
        "writes": answer.writes,
        "trigger_ids": ",".join(answer.trigger_ids),
        "sequence": answer.sequence,
        "valid_until": rfc3339(answer.valid_until),
    }
    return Flag(value=answer.level, variant=answer.level, metadata=metadata)


def _query(context: dict[str, Any]) -> dict[str, str]:
    """An application's context is shared by all its flags, so it may hold much that is not for us."""
    agent = context.pop("targetingKey", None)
    if agent in (None, ""):
        raise Unanswerable("TARGETING_KEY_MISSING", "`targetingKey` should be the agent's name")
    if context.setdefault("agent", agent) != agent:
        raise Unanswerable("INVALID_CONTEXT", "`agent` differs from `targetingKey`")
    if len(context) > MAX_CONTEXT_KEYS:
        raise Unanswerable("INVALID_CONTEXT", f"the context has more than {MAX_CONTEXT_KEYS} attributes")
    query = {}
    for key, value in context.items():
        if key not in QUERY_KEYS:
            if (meant := _misspelling_of(key[:64])) and meant not in context:
                raise Unanswerable("INVALID_CONTEXT", unknown_name("attribute", key, [meant]))
        elif type(value) in (str, int):
            query[key] = str(value)
        elif value is not None:
            raise Unanswerable("INVALID_CONTEXT", f"{key}: should be text")
    return query


@lru_cache(1024)
def _misspelling_of(name: str) -> str | None:
    spellings = {**SPELLINGS, "requested_model": "requested_model"}
    close = get_close_matches(name.lower(), spellings, n=1, cutoff=0.8)
    return spellings[close[0]] if close else None
