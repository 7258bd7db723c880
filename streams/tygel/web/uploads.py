"""Takes in request bodies so that memory stays bounded, and large ones never hold up small ones."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from tygel.errors import TygelError
from tygel.intake.framing import MAX_BODY_BYTES, TooManyEvents
from tygel.web.problems import problems

SMALL_BYTES = 64 * 1024
# For all large bodies together, as they were sent.
MAX_HELD_BYTES = 8 * MAX_BODY_BYTES
UPLOAD_SECONDS = 60
COMPANY_SECONDS = 0.25
REFUSALS = problems(400, 413, 415, 408)

T = TypeVar("T")


class _LargeBodies:
    def __init__(self) -> None:
        self.held_bytes = 0
        # Decoding takes many times a body's size in memory, and a second thread would not speed it up.
        self.turn = asyncio.Lock()


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def decoded(request: Request, decode: Callable[[bytes], T]) -> T:
    """Runs `decode` on the whole body, decompressed, in a thread. Raises `HTTPException`."""
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise HTTPException(415, "Content-Encoding should be gzip, or left out", {"Accept-Encoding": "gzip"})
    if (declared := request.headers.get("content-length", "")).isdecimal():
        _check_size(int(declared))
    if not hasattr(request.app.state, "large_bodies"):
        request.app.state.large_bodies = _LargeBodies()
    large: _LargeBodies = request.app.state.large_bodies
    sent = io.BytesIO()

    def opened(most: int) -> bytes:
        return _inflated(sent.getvalue(), most + 1) if "gzip" in encoding else sent.getvalue()

    def decode_large() -> T:
        _check_size(len(body := opened(MAX_BODY_BYTES)))
        return decode(body)

    try:
        await _read(request, sent, large)
        if sent.tell() <= SMALL_BYTES and len(body := opened(SMALL_BYTES)) <= SMALL_BYTES:
            return await run_in_threadpool(decode, body)
        async with large.turn:
            return await run_in_threadpool(decode_large)
    except TygelError as error:
        raise HTTPException(413 if isinstance(error, TooManyEvents) else 400, str(error)) from None
    finally:
        large.held_bytes -= sent.tell()


async def await_others(request: Request) -> None:
    """After `decoded`: gives the large bodies that are next in line a moment, so that all can share one insert."""
    with suppress(TimeoutError):
        async with asyncio.timeout(COMPANY_SECONDS), request.app.state.large_bodies.turn:
            pass


async def _read(request: Request, sent: io.BytesIO, large: _LargeBodies) -> None:
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                large.held_bytes += sent.write(chunk)
                _check_size(sent.tell())
                if sent.tell() > SMALL_BYTES and large.held_bytes > MAX_HELD_BYTES:
                    raise HTTPException(503, "too many large requests at once; try again", {"Retry-After": "2"})
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body did not arrive whole within {UPLOAD_SECONDS} s") from None


def _inflated(sent: bytes, most: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(sent)).read(most)
    except (OSError, EOFError, zlib.error):
        raise HTTPException(400, "the body is not valid gzip, though Content-Encoding says so") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes, decompressed")
