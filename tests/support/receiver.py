"""A hook's other end, on loopback."""

import base64
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(b"a secret that only tests ever use").decode()
HOOK_ENV = {"HOOK_SECRET": SECRET}


@dataclass
class Attempt:
    headers: dict
    body: bytes
    status: int
    at: float

    def __post_init__(self):
        # Checked on arrival, since a signature expires after five minutes.
        self.verified = None
        with suppress(WebhookVerificationError):
            self.verified = Webhook(SECRET).verify(self.body, self.headers)


class Receiver:
    """Answers with each of `statuses` in turn, and then with `status`."""

    def __init__(self, statuses=(), status=200):
        self.attempts = []
        self.statuses, self.status = list(statuses), status
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = receiver.statuses.pop(0) if receiver.statuses else receiver.status
                receiver.attempts.append(
                    Attempt({k.lower(): v for k, v in self.headers.items()}, body, status, time.time())
                )
                self.send_response(status)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def hook(self, name="gateway"):
        """Its entry in a policy's `hooks`."""
        return json.dumps({"name": name, "url": self.url, "secret_env": "HOOK_SECRET"})

    @property
    def messages(self):
        """Those that it acknowledged, each checked with the standardwebhooks library."""
        verified = [attempt.verified for attempt in list(self.attempts) if attempt.status < 300]
        assert None not in verified, "a signature is wrong"
        return verified

    def revocations(self, agent):
        return [
            m for m in self.messages if m["type"] == "autonomy.revoked" and m["data"]["scope"].get("agent") == agent
        ]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
