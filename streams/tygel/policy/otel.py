"""How OpenTelemetry attributes map to fields."""

from datetime import timedelta

from pydantic import field_validator

from tygel.events.schema import field_kinds
from tygel.policy.values import Duration, Names, Section
from tygel.spelling import nearest


class Otel(Section, frozen=True):
    # For a field, further attributes that set it as `tygel.<field>` does.
    attributes: dict[str, Names] = {}
    # The evaluations whose pass or fail is a run's verified outcome. Without this, all.
    evaluations: Names = ()
    # How long a run waits for spans that would complete its configuration.
    wait: Duration = timedelta(seconds=30)

    @field_validator("attributes")
    @classmethod
    def _fields_exist(cls, attributes: dict[str, Names]) -> dict[str, Names]:
        for field in attributes.keys() - field_kinds().keys():
            meant = nearest(field, field_kinds())
            raise ValueError(f"takes `field: attribute`, and no event has a field `{field}`; did you mean `{meant}`?")
        return attributes


class OtelSections(Section, frozen=True):
    """The policy's keys for OpenTelemetry."""

    otel: Otel = Otel()
