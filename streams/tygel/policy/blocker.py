"""The `blocker` rule: one event is enough."""

from datetime import timedelta
from typing import ClassVar, Literal

from pydantic import field_validator

from tygel.events.schema import fields_of
from tygel.events.types import EVENT_TYPES
from tygel.policy.rule import BY_AGENT, FilterKey, Rule
from tygel.policy.values import Duration, Names
from tygel.spelling import nearest

EventFilterKey = Literal[FilterKey, "pattern_id", "content_hash", "source"]


class BlockerRule(Rule, frozen=True):
    default_by: ClassVar[tuple[str, ...]] = BY_AGENT
    unseen_keys: ClassVar[tuple[str, ...]] = ()

    kind: Literal["blocker"]
    when: dict[str, Names]
    match: dict[EventFilterKey, Names] = {}  # type: ignore[assignment]
    exclude: dict[EventFilterKey, Names] = {}  # type: ignore[assignment]
    resolve_after: Duration = timedelta(hours=1)

    @field_validator("when")
    @classmethod
    def _can_match(cls, when: dict[str, Names]) -> dict[str, Names]:
        """A misspelt field or value would never match, and the rule would look quiet."""
        if not when:
            raise ValueError("should name at least one field, such as `type: injection`")
        types = _among("type", when.get("type", tuple(EVENT_TYPES)), list(EVENT_TYPES))
        _among("field", tuple(when), sorted({name for event_type in types for name in fields_of(event_type)}))
        for name, values in when.items():
            specs = [fields_of(event_type)[name] for event_type in types if name in fields_of(event_type)]
            if specs[0].kind == "flag":
                when[name] = _among(name, values, ["true", "false"])
            elif specs[0].kind != "text":
                raise ValueError(f"`{name}` is a {specs[0].kind}; only text and true or false can be matched")
            elif all(spec.choices for spec in specs):
                when[name] = _among(name, values, [choice for spec in specs for choice in spec.choices])
        return when


def _among(what: str, values: tuple[str, ...], known: list[str]) -> tuple[str, ...]:
    for value in values:
        if value.lower() not in known:
            meant = nearest(value.lower(), known)
            raise ValueError(f"no such event has the {what} `{value}`; did you mean `{meant}`?")
    return tuple(value.lower() for value in values)
