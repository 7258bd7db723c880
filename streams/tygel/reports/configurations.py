"""Each configuration with its counts and its effective level."""

from datetime import datetime

from pydantic import BaseModel

from tygel.autonomy.book import Book
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import Level
from tygel.autonomy.scope import configuration_of
from tygel.store.counts import totals
from tygel.store.database import Database


class Count(BaseModel):
    n: int
    k: int


class Configuration(BaseModel):
    agent: str
    environment: str
    agent_version: str
    model_version: str
    prompt_version: str
    tool_version: str
    policy_version: str
    data_version: str
    runtime_version: str
    runs: int
    level: Level
    trigger_ids: list[str]
    metrics: dict[str, Count]
    first_seen: datetime
    last_seen: datetime


def configurations(database: Database, book: Book, where: str = "true") -> list[Configuration]:
    """`where` is a condition on the `counts` table."""
    found = []
    for row in totals(database, where):
        judged = verdict(book, configuration_of(row))
        found.append(Configuration(**row, level=judged.level, trigger_ids=judged.trigger_ids))
    return found
