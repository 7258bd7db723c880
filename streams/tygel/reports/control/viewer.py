"""Who is reading a report and for which period, and how other tenants are kept out of it."""

import re
from collections.abc import Iterable
from datetime import datetime
from math import ceil, floor
from typing import Any, Protocol

from tygel.autonomy.scope import Scope
from tygel.autonomy.trigger import Trigger
from tygel.judge.control.wording import ANOTHER_TENANT


class Viewer(Protocol):
    @property
    def agents(self) -> frozenset[str] | None:
        """None means all."""

    @property
    def tenants(self) -> frozenset[str] | None:
        """None means all."""

    def covers(self, scope: Scope) -> bool: ...

    def covers_agent(self, agent: str) -> bool: ...

    def sees(self, trigger: Trigger) -> bool: ...

    def sql(self) -> str: ...

    def sql_on_counts(self) -> str: ...


class Veil:
    """Hides other tenants' names, also inside what a sender wrote freely."""

    def __init__(self, tenants: Iterable[str], own: Iterable[str]) -> None:
        self._own = {*own}
        # One's own are matched too, longest first, so that `acme` is not cut out of `acme-nordic`.
        names = sorted({*tenants, *self._own} - {"", "*"}, key=len, reverse=True)
        self._names = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])", re.IGNORECASE)
        self._is_needed = not self._own.issuperset(names)

    def over(self, value: Any) -> Any:
        """A text, or a list of them. Anything else is left as it is."""
        if isinstance(value, list):
            return list(dict.fromkeys(map(self.over, value)))
        if isinstance(value, str) and self._is_needed:
            return self._names.sub(lambda found: found[0] if self._is_own(found[0]) else ANOTHER_TENANT, value)
        return value

    def _is_own(self, name: str) -> bool:
        return name in self._own or (name.istitle() and name.lower() in self._own)


def between(since: datetime, until: datetime) -> str:
    """The arguments of a view that takes a period. It takes whole seconds, up to the year 2106."""
    first, last = (min(max(0, seconds), 2**32 - 1) for seconds in (floor(since.timestamp()), ceil(until.timestamp())))
    return f"since = toDateTime({first}), until = toDateTime({last})"
