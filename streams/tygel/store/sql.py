"""Writes values into SQL. Every value that a user or sender chose goes through `literal`."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from tygel.clock import EPOCH

_UNSAFE = re.compile(r"[^A-Za-z0-9 _.,=+@-]+")


def literal(value: object) -> str:
    """Text is hex-escaped down to plain characters, so no layer on the way can read any of it as syntax."""
    match value:
        case bool():
            return "true" if value else "false"
        case int() | float():
            return str(value)
        case str():
            return "'" + _UNSAFE.sub(_hex_escaped, value) + "'"
        case datetime():
            return f"fromUnixTimestamp64Micro(toInt64({(value - EPOCH) // timedelta(microseconds=1)}), 'UTC')"
        case timedelta():
            return f"toIntervalMicrosecond({value // timedelta(microseconds=1)})"
        case Iterable():
            return "[" + ",".join(map(literal, value)) + "]"
    raise TypeError(f"no SQL literal for {type(value).__name__}")


def one_of(column: str, values: Iterable[object]) -> str:
    listed = ",".join(map(literal, values))
    return f"{column} IN ({listed})" if listed else "false"


def all_of(conditions: Iterable[str]) -> str:
    return "(" + (" AND ".join(f"({condition})" for condition in conditions) or "true") + ")"


def any_of(conditions: Iterable[str]) -> str:
    return "(" + (" OR ".join(f"({condition})" for condition in conditions) or "false") + ")"


def within(scope: Mapping[str, str]) -> str:
    """The keys are column names that the caller vouches for; the values may be anything."""
    return all_of(f"`{key}` = {literal(value)}" for key, value in scope.items())


def _hex_escaped(found: re.Match[str]) -> str:
    return "\\x" + found[0].encode(errors="replace").hex("-").replace("-", "\\x")
