"""Puts the console's pages together."""

from importlib.resources import files
from mimetypes import guess_type

from fastapi import APIRouter, HTTPException, Response

from tygel.console import agent, compare, control, decisions, fleet, signin, threats, triggers
from tygel.console.page import HEADERS

_STATIC = {file.name: file.read_bytes() for file in (files("tygel.console") / "static").iterdir()}

router = APIRouter(include_in_schema=False)
for pages in (fleet, agent, compare, triggers, decisions, threats, control, signin):
    router.include_router(pages.router)


@router.get("/static/{name}")
async def static(name: str) -> Response:
    """Open to all, since the sign-in page needs them."""
    if name not in _STATIC:
        raise HTTPException(404, "there is no such file")
    return Response(_STATIC[name], headers={**HEADERS, "Cache-Control": "max-age=300"}, media_type=guess_type(name)[0])
