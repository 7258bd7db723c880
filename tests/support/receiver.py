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
                length = int(self.headers["content-length"])
                # Its sender was killed half way.
                if len(body := self.rfile.read(length)) < length:
                    return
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
        """Those that it acknowledged, each checked with the standardwebhooks library, and once for each id."""
        acknowledged = self.acknowledged
        assert all(attempt.verified for attempt in acknowledged), "a signature is wrong"
        return list({attempt.headers["webhook-id"]: attempt.verified for attempt in acknowledged}.values())

    @property
    def acknowledged(self):
        """Delivery is at least once: an answer that comes late brings the message again."""
        return [attempt for attempt in list(self.attempts) if attempt.status < 300]

    def revocations(self, agent):
        return [
            m for m in self.messages if m["type"] == "autonomy.revoked" and m["data"]["scope"].get("agent") == agent
        ]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
