"""Who is told of decisions."""

from pydantic import Field

from tygel.policy.values import Name, Section, Url, VariableName


class Hook(Section, frozen=True):
    name: Name
    # An address can hold a secret, so it is never shown.
    url: Url = Field(repr=False)
    secret_env: VariableName
