"""A request past a limit is refused before the rest of it has been sent, so none of these waits for its end."""

import socket
import threading
from contextlib import suppress

import pytest

from tests.ladder.routes import address, routes_of
from tests.ladder.support import REVOKE, policy
from tests.support.api import OWNER_TOKEN
from tests.support.server import PATIENCE_SECONDS
from tygel.serve.http import Listener, Server
from tygel.serve.protocol import MAX_HEAD_BYTES
from tygel.web import bodies

HEADERS = f"Host: 127.0.0.1\r\nAuthorization: Bearer {OWNER_TOKEN}\r\nContent-Type: application/json\r\n"
CHUNKED = f"POST {REVOKE} HTTP/1.1\r\n{HEADERS}Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def api(new_api):
    """Behind the worker's own HTTP server, on loopback."""
    api, listener, stop = new_api(policy()), Listener("127.0.0.1:0"), threading.Event()
    api.server, api.address = Server(api.app, lambda: True, stop.is_set), listener.socket.getsockname()
    serving = threading.Thread(target=api.server.run, args=[[listener.socket]])
    serving.start()
    yield api
    stop.set()
    serving.join()


def status_after(api, start):
    """Of a request that is begun and never finished. None if the server hangs up without a word."""
    with socket.create_connection(api.address, timeout=PATIENCE_SECONDS) as connection, suppress(ConnectionError):
        connection.sendall(start.encode())
        if answer := connection.recv(12):
            return int(answer[9:])
    return None


def test_a_body_declared_too_large_is_refused_unread_on_every_route(api):
    for (method, path), parameters in routes_of(api.app).items():
        if method == "POST" and not path.startswith("/sign"):
            url, _ = address(path, parameters, {"key": "autonomy"})
            assert status_after(api, f"POST {url} HTTP/1.1\r\n{HEADERS}Content-Length: {2**40}\r\n\r\n") == 413, path


def test_a_body_of_no_declared_length_is_refused_at_the_limit(api):
    assert status_after(api, f"{CHUNKED}ffffff\r\n" + " " * (bodies.MAX_BODY_BYTES + 1)) == 413


@pytest.mark.parametrize("start", ["GET /?", "GET / HTTP/1.1\r\nCookie: "], ids=["address", "header"])
def test_an_endless_head_is_refused(api, start):
    assert status_after(api, start.ljust(MAX_HEAD_BYTES + 1, "a")) == 431


def test_a_request_that_stops_half_way_is_given_up(api, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.1)
    assert status_after(api, f"{CHUNKED}10\r\n{{") == 408
    monkeypatch.setattr(api.server.config, "timeout_keep_alive", 0.1)
    assert status_after(api, "") is status_after(api, "GET / HTTP/1.1\r\nHo") is None
