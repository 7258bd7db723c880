"""Logs each decision as this worker learns of it."""

import logging
import threading

from tygel.autonomy.decisions import AlertRaised, AlertResolved, Entry, Promoted, Restored, Revoked
from tygel.autonomy.scope import describe
from tygel.ledger.ledger import Ledger

log = logging.getLogger(__name__)


def tell_of_decisions(ledger: Ledger, told: int, stop: threading.Event) -> None:
    """`told` is how many announcements to pass over."""
    book = ledger.book
    while not stop.is_set():
        seen = book.sequence
        for entry in book.announcements[told:]:
            _tell(entry)
            told += 1
        ledger.wait_past(seen, timeout=0.5)


def _tell(entry: Entry) -> None:
    decision = entry.decision
    fields: dict[str, object] = {"type": decision.type, "sequence": entry.sequence, "actor": entry.actor}
    if isinstance(decision, Promoted):
        log.info("PROMOTED %s to %s", describe(decision.scope), decision.level, extra={"fields": fields})
    elif isinstance(decision, Revoked | AlertRaised | AlertResolved | Restored):
        trigger = decision.trigger
        fields |= {"trigger_id": trigger.id, "rule": trigger.rule, "scope": trigger.scope}
        verb, change = trigger.status.upper(), ""
        if trigger.status == "firing":
            verb = "REVOKED" if trigger.caps else "WOULD REVOKE" if trigger.revoke_to else "ALERT"
            change = f" to {trigger.revoke_to}" if trigger.revoke_to else ""
        log.log(
            logging.WARNING if trigger.status == "firing" else logging.INFO,
            "%s %s%s by the rule %s: %s",
            *(verb, describe(trigger.scope), change, trigger.rule, trigger.summary),
            extra={"fields": {**fields, "url": trigger.url}},
        )
