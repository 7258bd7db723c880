"""What a receiver is told of one ledger entry."""

import json
from dataclasses import dataclass

from tygel.autonomy.decisions import Entry
from tygel.clock import rfc3339


@dataclass(frozen=True)
class Message:
    # The same on every attempt, so that a receiver can drop repeats.
    id: str
    body: str


def message_of(entry: Entry) -> Message:
    decision = entry.decision.model_dump(mode="json", exclude={"type", "spared"})
    trigger = decision.pop("trigger", None)
    body = {
        "type": entry.decision.type,
        "timestamp": rfc3339(entry.time),
        "sequence": entry.sequence,
        "actor": entry.actor,
        "ledger_head": entry.hash,
        **({"data": trigger, **decision} if trigger else {"data": decision}),
    }
    return Message(f"msg_{entry.sequence}_{entry.hash[:16]}", json.dumps(body))
