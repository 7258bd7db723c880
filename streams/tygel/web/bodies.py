"""Bounds the body of a request that holds no events."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

MAX_BODY_BYTES = 256 * 1024
BODY_SECONDS = 30


class SmallBody(APIRoute):
    """FastAPI reads a whole body before it asks who is calling."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def limited(request: Request) -> Response:
            size, deadline = 0, asyncio.get_running_loop().time() + BODY_SECONDS
            if (declared := request.headers.get("content-length", "")).isdecimal():
                _check_size(int(declared))

            async def receive() -> Message:
                nonlocal size
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        message = await request.receive()
                    if message["type"] == "http.request":
                        _check_size(size := size + len(message.get("body", b"")))
                        return message
                raise HTTPException(408, f"the body did not arrive whole within {BODY_SECONDS} s")

            return await handle(Request(request.scope, receive))

        return limited


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes")
