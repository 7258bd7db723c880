"""Reads the fields that a sender set itself: `tygel.<field>`, and the attributes that the policy maps."""

from collections import Counter
from contextlib import suppress

from tygel.events.fields import MAX_TEXT
from tygel.events.schema import field_kinds, fields_of
from tygel.events.spans import Fields
from tygel.events.types import EVENT_TYPES, VERSION_KEYS
from tygel.intake.files.cells import value_of
from tygel.intake.files.reading import Ambiguous, Reading
from tygel.intake.framing import object_in
from tygel.intake.otlp.signal import OWN_PREFIX, Attributes

# Holds JSON, whose keys count as attributes named `metadata.<key>`.
METADATA = "metadata"
_IN_METADATA = (*VERSION_KEYS, "environment", "tenant")
_AS_TEXT = Reading(decimal=".")
_LONGEST_UNKNOWN_NAME = 40

Stated = dict[str | None, Fields]
"""The fields of each type of event that was named, as in `tygel.injection.result`. Under None, all others."""


class Names:
    """Which attribute sets which field."""

    def __init__(self, mapped: dict[str, str]) -> None:
        """`mapped` gives the field of each attribute that the policy names."""
        own: dict[str, tuple[str | None, str]] = {f"{OWN_PREFIX}{field}": (None, field) for field in field_kinds()}
        own |= {f"{OWN_PREFIX}{kind}.{field}": (kind, field) for kind in EVENT_TYPES for field in fields_of(kind)}
        self.targets = own | {f"{METADATA}.{name}": target for name, target in own.items()}
        self.targets |= {f"{METADATA}.{field}": (None, field) for field in _IN_METADATA}
        self.targets |= {name: (None, field) for name, field in mapped.items()}

    def stated_in(self, attributes: Attributes, unknown: Counter[str]) -> Stated:
        stated: Stated = {}
        # Of several attributes for one field, the last counts.
        for name in sorted(attributes, key=_precedence):
            if target := self.targets.get(name):
                kind, field = target
                if (value := _as_field(field, attributes[name])) is not None:
                    stated.setdefault(kind, {})[field] = value
            elif name.startswith(OWN_PREFIX):
                is_plain = len(name) <= _LONGEST_UNKNOWN_NAME and name.replace(".", "_").isidentifier()
                unknown[name if is_plain else "(not a plain name)"] += 1
        return stated


def _precedence(name: str) -> tuple[bool, bool, str]:
    return not name.startswith(f"{METADATA}."), name.startswith(OWN_PREFIX), name


def with_metadata(attributes: Attributes) -> Attributes:
    text = attributes.get(METADATA)
    if not isinstance(text, str):
        return attributes
    held = (object_in(text.encode()) or {}).items()
    return {**{f"{METADATA}.{key}": value for key, value in held if _is_meant(key, value)}, **attributes}


def _is_meant(key: str, value: object) -> bool:
    """Metadata serves other ends too, and an `environment` that holds an object is not Tygel's field."""
    return key not in _IN_METADATA or (type(value) in (str, int, float) and len(str(value)) <= MAX_TEXT)


def _as_field(field: str, value: object) -> object:
    """Attributes set through the environment are always text, and a version is often a number."""
    if field_kinds()[field] == "text":
        return str(value) if type(value) in (int, float) else value
    if isinstance(value, str):
        with suppress(Ambiguous):
            return value_of(field, value, _AS_TEXT)
    return value
