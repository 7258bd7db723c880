"""Posts messages to a hook, signed as Standard Webhooks prescribes."""

import os

from standardwebhooks.webhooks import Webhook

from tygel.clock import wall_clock
from tygel.deliver.http import Endpoint
from tygel.deliver.message import Message
from tygel.errors import TygelError
from tygel.policy.receivers import Hook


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
        self._signer = signer_of(hook)
        self._endpoint = Endpoint(hook.url)

    def send(self, message: Message) -> None:
        now = wall_clock()
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, message.body),
        }
        self._endpoint.post(content=message.body, headers=headers)

    def close(self) -> None:
        self._endpoint.close()
