"""What every list takes: a scope to filter by, and a place to go on from."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, field_validator

from tygel.policy.values import ScopeFields

PAGE = 1_000
T = TypeVar("T")


class Paged(ScopeFields, frozen=True):
    limit: Annotated[int, Field(ge=1, description=f"More than {PAGE:,} counts as {PAGE:,}.")] = PAGE
    cursor: Annotated[str, Field(max_length=16_384, description="The last page's `next_cursor`.")] = ""

    @field_validator("cursor")
    @classmethod
    def _is_ours(cls, cursor: str) -> str:
        try:
            urlsafe_b64decode(cursor).decode()
        except ValueError:
            raise ValueError("should be the `next_cursor` of an earlier page") from None
        return cursor

    @property
    def after(self) -> str:
        return urlsafe_b64decode(self.cursor).decode()

    def page(self, placed: Iterable[tuple[str, T]]) -> tuple[list[T], str | None]:
        """Given items in the order of their places: one page of them, and the cursor for the next if there is one."""
        after, size = self.after, min(self.limit, PAGE)
        found = list(islice((pair for pair in placed if pair[0] > after), size + 1))
        cursor = urlsafe_b64encode(found[size - 1][0].encode()).decode() if len(found) > size else None
        return [item for _, item in found[:size]], cursor


class Page(BaseModel):
    next_cursor: Annotated[str | None, Field(description="Pass it as `cursor` for more. Null on the last page.")]


def place(number: int) -> str:
    return f"{number:020}"
