"""Suggests the right name for a misspelt one."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str]) -> str:
    """However far off that is."""
    return get_close_matches(name, known, n=1, cutoff=0)[0]


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """The name may be anything that a caller sent, so it is cut short and escaped."""
    return f"unknown {what} {name[:64]!a}; did you mean `{nearest(name[:64], known)}`?"
