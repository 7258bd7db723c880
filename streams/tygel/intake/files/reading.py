"""How a user wants files read: which column is which field, and what their spelling leaves open."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from typing import Literal

from tygel.errors import TygelError
from tygel.events.schema import field_kinds

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


class UnreadableFile(TygelError):
    """A file that cannot be read as events, or not to its end."""


class BadOption(TygelError):
    """An option for reading files that cannot be followed."""


class BadRow(TygelError):
    """A row or line that makes no event. The rest of its file can still be read."""


class Ambiguous(BadRow):
    """A value that can be read in more than one way. The message names the flag that settles it."""


@dataclass(frozen=True)
class Reading:
    # For a field, the column that holds it.
    columns: Mapping[str, str] = field(default_factory=dict)
    # For a field, its value where the file has none.
    constants: Mapping[str, str] = field(default_factory=dict)
    # For a field and a value as the file has it, in lower case, the value that it stands for.
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    timezone: tzinfo | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    # Whether JSON values are read as a table's cells are, whatever their JSON type.
    coerce: bool = False
    encoding: str | None = None

    @cached_property
    def changes_events(self) -> bool:
        return any((self.columns, self.constants, self.values, self.timezone, self.date_order, self.coerce))

    def fields_in(self, column: str) -> list[str]:
        """The fields that a column of this name holds."""
        name = squeezed(column)
        if mapped := [field for field, source in self.columns.items() if squeezed(source) == name]:
            return mapped
        own = _fields_by_name().get(name)
        return [own] if own and own not in self.columns else []


@lru_cache(4096)
def squeezed(name: str) -> str:
    """`Run ID`, `run-id` and `runId` are all one name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def pairs(flag: str, options: Sequence[str], form: str) -> dict[str, str]:
    """Reads a repeated option whose values are `FIELD=something`."""
    read = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals:
            raise BadOption(f"{flag} takes {form}")
        read[_field_named(name, flag, form)] = value
    return read


def translations(options: Sequence[str]) -> dict[str, dict[str, str]]:
    read: dict[str, dict[str, str]] = {}
    form = "FIELD:THEIRS=OURS, such as outcome:ok=success"
    for option in options:
        if not (parts := re.fullmatch(r"([^:]+):(.+)=(.*)", option)):
            raise BadOption(f"--value takes {form}")
        read.setdefault(_field_named(parts[1], "--value", form), {})[parts[2].strip().lower()] = parts[3]
    return read


def _field_named(name: str, flag: str, form: str) -> str:
    if found := _fields_by_name().get(squeezed(name)):
        return found
    nearest = "".join(f" (did you mean `{near}`?)" for near in get_close_matches(name, field_kinds(), 1))
    raise BadOption(f"{flag} takes {form}, and no event has a field `{name}`{nearest}")


@cache
def _fields_by_name() -> dict[str, str]:
    return {squeezed(name): name for name in field_kinds()}
