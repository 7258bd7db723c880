"""The kinds of value that the policy's sections share."""

import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from tygel.autonomy.scope import SCOPE_KEYS
from tygel.events.fields import MAX_TEXT

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d|w) ?"
_LONGEST = timedelta(days=3650)


class Section(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A part of the policy. Unknown keys are refused."""


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_AMOUNT})+", text.strip().lower()):
        raise ValueError("should be a length of time with its unit, such as 30s, 5m, 48h or 7d")
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_AMOUNT, text.lower()))
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise ValueError("should be longer than zero and at most ten years")
    return timedelta(seconds=seconds)


def spelled(length: timedelta) -> str:
    """As a policy would write it."""
    seconds = length.total_seconds()
    unit = next((unit for unit in "dhm" if not seconds % _SECONDS[unit]), "s")
    return f"{seconds / _SECONDS[unit]:g}{unit}"


def _percent_as_share(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
        return float(value.rstrip("% ")) / 100
    return value


def _share(value: float) -> float:
    if not 0 < value < 1:
        raise ValueError("should be above 0 and below 1, such as 0.05 or 5%")
    return value


def _one_as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("should be an http:// or https:// address")
    return url


OneOrMany = BeforeValidator(_one_as_list)
Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Rate = Annotated[float, BeforeValidator(_percent_as_share), AfterValidator(_share)]
Share = Annotated[float, BeforeValidator(_percent_as_share), Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
Names = Annotated[tuple[Name, ...], OneOrMany, Field(min_length=1)]
Url = Annotated[str, AfterValidator(_http_url)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class ScopeFields(Section, frozen=True):
    """The keys of a scope that a run has. A subclass may add `tool`."""

    agent: Name | None = None
    environment: Name | None = None
    agent_version: Name | None = None
    model_version: Name | None = None
    prompt_version: Name | None = None
    tool_version: Name | None = None
    policy_version: Name | None = None
    data_version: Name | None = None
    runtime_version: Name | None = None
    tenant: Name | None = None

    @property
    def scope(self) -> dict[str, str]:
        return self.model_dump(include=set[str](SCOPE_KEYS), exclude_none=True)
