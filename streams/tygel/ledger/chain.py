"""Links each entry to the one before it, with a keyed hash."""

import hmac
import json
from datetime import datetime

from tygel.clock import rfc3339
from tygel.store.database import Row


def link(key: bytes, sequence: int, time: datetime, type: str, actor: str, data: str, previous: str) -> str:
    """The arguments after `key` are a ledger row's columns, exactly as stored."""
    content = json.dumps([sequence, rfc3339(time), type, actor, data, previous])
    return hmac.new(key, content.encode(), "sha256").hexdigest()


def is_genuine(key: bytes, row: Row) -> bool:
    return bool(row["hash"] == link(key, **{name: value for name, value in row.items() if name != "hash"}))
