"""Posts messages to a hook, signed as Standard Webhooks prescribes."""

import logging
import os

import httpx
from standardwebhooks.webhooks import Webhook

from tygel.clock import wall_clock
from tygel.deliver.message import Message
from tygel.deliver.outbox import NotDelivered
from tygel.errors import TygelError
from tygel.policy.receivers import Hook

TIMEOUT_SECONDS = 10

# httpx logs each request's address, and a hook's address can hold a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)


class BadSecret(TygelError):
    """A hook's secret is missing, or not in the form that Standard Webhooks uses."""


def signer_of(hook: Hook) -> Webhook:
    how = 'make one with: echo "whsec_$(openssl rand -base64 32)"'
    secret = os.environ.get(hook.secret_env, "").strip()
    if not secret:
        raise BadSecret(f"the hook {hook.name} needs its secret in the variable {hook.secret_env}; {how}")
    try:
        return Webhook(secret)
    except Exception:
        raise BadSecret(f"{hook.secret_env} should be base64, with or without the prefix whsec_; {how}") from None


class HookReceiver:
    def __init__(self, hook: Hook) -> None:
        self.name = f"hook:{hook.name}"
        self._url = hook.url
        self._signer = signer_of(hook)
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def send(self, message: Message) -> None:
        now = wall_clock()
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, message.body),
        }
        try:
            # Streamed so that the answer's body, which may be endless, is never read.
            with self._client.stream("POST", self._url, content=message.body, headers=headers) as answer:
                if not answer.is_success:
                    wait = answer.headers.get("retry-after", "")
                    raise NotDelivered(f"it answered {answer.status_code}", float(wait) if wait.isdecimal() else 0)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotDelivered(type(error).__name__) from None

    def close(self) -> None:
        self._client.close()
