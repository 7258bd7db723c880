"""Long lists come a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

from tygel.store.database import Row

T = TypeVar("T")
SIZE = 25

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    total: int

    @property
    def first(self) -> int:
        return (self.number - 1) * SIZE + 1

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


def page_of(rows: Sequence[T], number: int) -> Page[T]:
    """A list can shrink under an open page, which then shows its last rows."""
    number = min(number, max(0, len(rows) - 1) // SIZE + 1)
    return Page(rows[(number - 1) * SIZE : number * SIZE], number, len(rows))


def queried_page(query: Callable[[str], list[Row]], number: int) -> Page[Row]:
    """`query` takes a `LIMIT` clause, and gives each row the `total`."""
    rows = query(f"LIMIT {SIZE} OFFSET {(number - 1) * SIZE}")
    if not rows and number > 1:
        return queried_page(query, 1)
    return Page(rows, number, rows[0]["total"] if rows else 0)
