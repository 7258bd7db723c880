"""Lets other encodings share the validator at no cost to plain events."""

from collections.abc import Callable, Sequence

from tygel.errors import TygelError
from tygel.events.columns import combined
from tygel.events.validate import Batch, Rejection, Screen, validate

Reread = Callable[[int], Sequence[bytes] | None]
"""Takes a rejected text's index. Returns the events in it, or None if the rejection stands, or raises its cause."""


def validate_or_reread(texts: Sequence[bytes], reread: Reread, screen: Screen | None = None) -> Batch:
    """Every rejection has the index of the text that it came from."""
    first = validate(texts, screen)
    if not first.rejected:
        return first
    rejected: list[Rejection] = []
    again: list[bytes] = []
    origins: list[int] = []
    for rejection in first.rejected:
        try:
            found = reread(rejection.index)
        except TygelError as cause:
            rejected.append(Rejection(rejection.index, str(cause)))
            continue
        if found is None:
            rejected.append(rejection)
        else:
            again += found
            origins += [rejection.index] * len(found)
    second = validate(again, screen)
    rejected += [Rejection(origins[rejection.index], rejection.reason) for rejection in second.rejected]
    rejected.sort(key=lambda rejection: rejection.index)
    return Batch(combined([first.events, second.events]), rejected, first.unknown_fields + second.unknown_fields)
