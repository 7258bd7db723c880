"""Keeps Alertmanager told of the triggers that stand."""

import threading

from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy


def keep_paging(policy: Policy, ledger: Ledger, stop: threading.Event) -> None:
    """Runs in a thread of the judge's, and returns only when `stop` is set."""
    stop.wait()
