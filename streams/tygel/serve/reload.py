"""Puts an edited policy in force without a restart."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from tygel import telemetry
from tygel.deliver.hooks import signer_of
from tygel.errors import TygelError
from tygel.policy.load import load_policy
from tygel.policy.model import Policy

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5


def usable(policy: Policy) -> Policy:
    """Raises if the policy names a secret that this process does not have."""
    for hook in policy.hooks:
        signer_of(hook)
    return policy


class PolicyFile:
    """Polls, since notifications miss network mounts and the swapped links of a Kubernetes ConfigMap."""

    def __init__(self, file: Path) -> None:
        # Set on SIGHUP.
        self.asked = False
        self._file = file
        self._loaded = self._state()
        self.policy = usable(load_policy(file))

    def watch(self, on_change: Callable[[Policy], None], stop: threading.Event) -> None:
        previous = self._loaded
        while not stop.wait(CHECK_SECONDS):
            state = self._state()
            # A file that is being written may be a valid policy that lacks its last rules, so it must first lie still.
            if self.asked or self._loaded != state == previous:
                self.asked, self._loaded = False, state
                self._reload(on_change)
            previous = state

    def _reload(self, on_change: Callable[[Policy], None]) -> None:
        try:
            policy = usable(load_policy(self._file))
        except TygelError as error:
            log.error("the policy is refused, and the one before it stays in force: %s", error)
            telemetry.POLICY_RELOAD_FAILING.set(1)
            return
        telemetry.POLICY_RELOAD_FAILING.set(0)
        log.info("read the policy %s from %s", policy.digest[:19], self._file)
        if policy != self.policy:
            self.policy = policy
            on_change(policy)

    def _state(self) -> tuple[int, ...] | None:
        try:
            status = self._file.stat()
        except OSError:
            return None
        # A pipe can be read only once.
        return (status.st_ino, status.st_size, status.st_mtime_ns) if self._file.is_file() else None
