"""The worker's HTTP server."""

import ipaddress
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tygel.serve.protocol import BoundedProtocol
from tygel.settings import BadSetting

# Requests under way get this long to finish when the worker is told to stop.
DRAIN_SECONDS = 5
_ALWAYS_ANSWERED = {"/healthz", "/readyz"}


class Listener:
    """Takes its port at once, so that one in use is found before any data is touched."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        host = host.removeprefix("[").removesuffix("]")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise BadSetting(f"--listen should be HOST:PORT, such as 127.0.0.1:8750, not {address}")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            found = socket.getaddrinfo(host, int(port), family, socket.SOCK_STREAM)[0][4]
            self.socket = socket.create_server(found, family=family, backlog=2048)
        except (OSError, UnicodeError) as error:
            code = getattr(error, "errno", None) or -1
            cause = os.strerror(code) if code > 0 else "no such host"
            raise BadSetting(f"cannot listen on {address}: {cause}; choose another with --listen") from None
        bound, number = self.socket.getsockname()[:2]
        self.on_loopback = ipaddress.ip_address(bound).is_loopback
        named = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else host
        self.url = f"http://[{named}]:{number}" if ":" in named else f"http://{named}:{number}"


class Server(uvicorn.Server):
    """Answers only probes until `opened` says so, and returns as soon as `must_stop` does."""

    def __init__(self, app: ASGIApp, opened: Callable[[], bool], must_stop: Callable[[], bool]) -> None:
        async def when_open(scope: Scope, receive: Receive, send: Send) -> None:
            if opened() or scope["type"] != "http" or scope["path"] in _ALWAYS_ANSWERED:
                return await app(scope, receive, send)
            answer = JSONResponse({"detail": "the ledger is not loaded yet; try again"}, 503, {"Retry-After": "2"})
            return await answer(scope, receive, send)

        super().__init__(
            uvicorn.Config(
                when_open,
                http=BoundedProtocol,
                ws="none",
                log_config=None,
                log_level="warning",
                access_log=False,
                server_header=False,
                # Longer than clients and proxies keep an idle connection, so that they never use one as it closes.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        self._must_stop = must_stop

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._must_stop()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the worker's business: it has more to stop than HTTP."""
        yield
