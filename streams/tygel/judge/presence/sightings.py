"""Remembers, within bounds, which names have been met in each family: patterns in the fleet, models behind an alias."""

from datetime import timedelta
from operator import itemgetter
from typing import Any

# A sender that makes up a name for each event must not flood the pager.
MAX_ALERTS_PER_HOUR = 10


class Sightings:
    """Kept in a watch's memo, which is left as it was until `save`. Times are seconds since 1970, earliest first."""

    def __init__(self, memo: dict[str, Any], most_families: int, most_names: int) -> None:
        self._memo, self._most_families, self._most_names = memo, most_families, most_names
        # For each family: when it was first met, and when each of its names was last met.
        self._families: dict[str, tuple[float, dict[str, float]]] = dict(memo.get("families", {}))
        self._alerted: dict[str, float] = dict(memo.get("alerted", {}))
        self._copied: set[str] = set()

    def meet(self, family: str, name: str, first: float, last: float) -> timedelta | None:
        """If the name is new to its family: for how long the family had been known."""
        began, names = self._families.get(family, (first, {}))
        if family not in self._copied:
            self._copied.add(family)
            names = dict(names)
        is_new = name not in names
        names[name] = max(round(last), names.get(name, 0))
        self._families[family] = min(began, first), names
        return timedelta(seconds=first - began) if is_new else None

    def latest_besides(self, family: str, name: str) -> str:
        others = {other: last for other, last in self._families[family][1].items() if other != name}
        return max(others, key=others.__getitem__)

    def may_alert(self, name: str, time: float) -> bool:
        """A name that turns up in many families is counted once."""
        self._alerted = {other: at for other, at in self._alerted.items() if at > time - 3600}
        if len(self._alerted) < MAX_ALERTS_PER_HOUR:
            self._alerted.setdefault(name, time)
        return name in self._alerted

    def save(self) -> None:
        """What was met longest ago is forgotten. A forgotten family is learnt again, without alerts."""
        for family in self._copied:
            began, names = self._families[family]
            if len(names) > self._most_names:
                self._families[family] = began, dict(sorted(names.items(), key=itemgetter(1))[-self._most_names :])
        if len(self._families) > self._most_families:
            by_age = sorted(self._families.items(), key=lambda family: max(family[1][1].values()))
            self._families = dict(by_age[-self._most_families :])
        self._memo.update(families=self._families, alerted=self._alerted)
