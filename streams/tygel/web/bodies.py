"""Bounds the body of a request that holds no events."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute

MAX_BODY_BYTES = 256 * 1024


class SmallBody(APIRoute):
    """FastAPI reads a whole body before it asks who is calling."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def limited(request: Request) -> Response:
            size = 0

            async def receive() -> Any:
                nonlocal size
                message = await request.receive()
                if (size := size + len(message.get("body", b""))) > MAX_BODY_BYTES:
                    raise HTTPException(413, f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes")
                return message

            return await handle(Request(request.scope, receive))

        return limited
