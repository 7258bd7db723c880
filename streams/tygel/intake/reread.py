"""Lets other encodings share the validator at no cost to plain events."""

from collections.abc import Callable, Mapping, Sequence

from tygel.errors import TygelError
from tygel.events.columns import combined
from tygel.events.validate import Batch, Rejection, Screen, validate
from tygel.intake import cloudevents

Reread = Callable[[int], Sequence[bytes] | None]
"""Takes a rejected text's index. Returns the events in it, or None if the rejection stands, or raises its cause."""


def validate_or_reread(texts: Sequence[bytes], reread: Reread, screen: Screen | None = None) -> Batch:
    """Every rejection has the index of the text that it came from."""
    doubted: Mapping[int, Rejection | None]
    if all(cloudevents.MARK in text for text in texts):
        # Being rejected takes longer than being accepted, so envelopes are not tried as they are.
        first, doubted = validate([]), dict.fromkeys(range(len(texts)))
    elif not (first := validate(texts, screen)).rejected:
        return first
    else:
        doubted = {rejection.index: rejection for rejection in first.rejected}
    rejected: list[Rejection] = []
    again: list[bytes] = []
    origins: list[int] = []
    for index, rejection in doubted.items():
        try:
            found = reread(index)
        except TygelError as cause:
            rejected.append(Rejection(index, str(cause)))
            continue
        if found is None and rejection:
            rejected.append(rejection)
        else:
            found = [texts[index]] if found is None else found
            again += found
            origins += [index] * len(found)
    second = validate(again, screen)
    rejected += [Rejection(origins[rejection.index], rejection.reason) for rejection in second.rejected]
    rejected.sort(key=lambda rejection: rejection.index)
    return Batch(combined([first.events, second.events]), rejected, first.unknown_fields + second.unknown_fields)
