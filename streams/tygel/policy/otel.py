"""How OpenTelemetry attributes map to fields."""

from tygel.policy.values import Section


class OtelSections(Section, frozen=True):
    """The policy's keys for OpenTelemetry."""
