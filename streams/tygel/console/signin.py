"""Signing in from a browser. The token goes into a cookie, never into an address."""

import re
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from tygel.console.page import SIGN_IN, page_router, render
from tygel.web.access import sign_in, sign_out

MAX_FORM_BYTES = 16_384
# A page of this console: a relative address with no scheme and no host.
_OWN_PAGE = re.compile(r"(\./|[a-z]+(/\w+)*)(\?[!-~]*)?", re.ASCII)

router = page_router()


@router.get("/signin")
async def sign_in_form(request: Request) -> Response:
    return render(request, SIGN_IN, cause="", back="./")


@router.post("/signin")
async def sign_in_with_token(request: Request) -> Response:
    form = await _form(request)
    back = form["back"] if _OWN_PAGE.fullmatch(form.get("back", "")) else "./"
    response = RedirectResponse(back, 303)
    try:
        await sign_in(request, response, form.get("token", ""))
    except HTTPException as refusal:
        return render(request, SIGN_IN, refusal.status_code, cause=refusal.detail, back=back)
    return response


@router.post("/signout")
async def sign_out_of_browser() -> Response:
    response = RedirectResponse("./", 303)
    sign_out(response)
    return response


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            raise HTTPException(413, f"the form is longer than {MAX_FORM_BYTES:,} bytes")
    return dict(parse_qsl(body.decode(errors="replace")))
