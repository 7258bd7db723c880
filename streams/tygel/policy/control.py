"""What the control chain is checked against."""

from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import AwareDatetime, BeforeValidator, Field, TypeAdapter, ValidationError, field_validator

from tygel.events.fields import Time
from tygel.policy.rule import BY_AGENT, Rule
from tygel.policy.values import Duration, Name, Names, Section

Check = Literal[
    "unapproved_write",
    "intent_changed",
    "approval_expired",
    "duties_not_separated",
    "outside_mandate",
    "delegation_widened",
    "unadmitted_tool",
    "forbidden_route",
    "acted_while_revoked",
]
CHECKS: tuple[Check, ...] = get_args(Check)
RUBBER_STAMPING = "rubber_stamping"

_time = TypeAdapter[str](Time)


class ControlRule(Rule, frozen=True):
    default_by: ClassVar[tuple[str, ...]] = BY_AGENT
    unseen_keys: ClassVar[tuple[str, ...]] = ("error_class", "requested_model")

    kind: Literal["control"]
    check: Literal[Check, "rubber_stamping"]
    # What to make of an agent that has never sent an approval or a mandate, or of a policy with no tools or routes.
    if_unreported: Literal["fail", "not_measured"] | None = None
    resolve_after: Duration = timedelta(hours=1)

    @property
    def fails_unreported(self) -> bool:
        """Every action needs a mandate, so that check would fail a whole fleet that has none. It has to be asked to."""
        return self.if_unreported == "fail" if self.if_unreported else self.check != "outside_mandate"


class Tool(Section, frozen=True):
    name: Name
    effect: Literal["read", "write"]
    # Who may write with it. Left out, everyone.
    agents: Names | None = None


class Route(Section, frozen=True):
    data_class: Name
    endpoints: Names


def _rfc3339(value: object) -> object:
    """Pydantic alone would read the year 2027 as seconds since 1970."""
    try:
        return _time.validate_python(value) if isinstance(value, str) else value
    except ValidationError:
        raise ValueError("should be a time with its offset, such as 2027-03-01T00:00:00Z") from None


class Waiver(Section, frozen=True):
    data_class: Name
    endpoint: Name
    expires_at: Annotated[AwareDatetime, BeforeValidator(_rfc3339)]
    agents: Names | None = None
    reason: Name | None = None


class ControlSettings(Section, frozen=True):
    # How long an event waits for those of its chain that are still on their way.
    grace: Duration = timedelta(seconds=5)
    # Longer than the gate's answers are valid for, so a caller that keeps one to its end is not blamed.
    obey_within: Duration = timedelta(seconds=15)
    # An approval is hasty if it took less than this. Of so many decisions in a row, nine in ten hasty are an alert.
    hasty_below: Duration = timedelta(seconds=3)
    hasty_among: Annotated[int, Field(ge=2, le=1000)] = 20


def _shaped_like(example: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, list | tuple) or not all(isinstance(item, dict | Section) for item in value):
            raise ValueError(f"should be a list such as [{example}]")
        return value

    return BeforeValidator(check)


class ControlSections(Section, frozen=True):
    """The policy's keys for the control chain."""

    tools: Annotated[tuple[Tool, ...], _shaped_like("{name: hr.update, effect: write}")] = ()
    routes: Annotated[tuple[Route, ...], _shaped_like("{data_class: personal, endpoints: [local]}")] = ()
    waivers: Annotated[
        tuple[Waiver, ...], _shaped_like("{data_class: personal, endpoint: azure, expires_at: 2027-03-01T00:00:00Z}")
    ] = ()
    control: ControlSettings = ControlSettings()

    @field_validator("tools")
    @classmethod
    def _listed_once(cls, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        seen = set()
        for tool in tools:
            if tool.name in seen:
                raise ValueError(f"`{tool.name}` is listed twice")
            seen.add(tool.name)
        return tools
