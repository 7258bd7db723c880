"""Applies the numbered files in `schemas/migrations/` that a database has not had yet."""

import re

from tygel.bundled import bundled
from tygel.errors import TygelError
from tygel.store.database import Database
from tygel.store.sql import literal


class NewerDatabase(TygelError):
    """The database was migrated by a later Tygel than this one."""


def migrate(database: Database) -> None:
    """Statements are written so that they can be repeated: workers may race, and a crash may cut a file short."""
    database.create_if_missing()
    database.run(
        "CREATE TABLE IF NOT EXISTS migrations (name String, applied_at DateTime DEFAULT now()) "
        "ENGINE = MergeTree ORDER BY name SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
    )
    applied = {row["name"] for row in database.rows("SELECT name FROM migrations")}
    files = {file.stem: file for file in sorted(bundled("schemas/migrations").glob("*.sql"))}
    if unknown := applied - files.keys():
        raise NewerDatabase(f"this data was written by a later Tygel (migration {max(unknown)}); upgrade to open it")
    for name, file in files.items():
        if name not in applied:
            for statement in statements(file.read_text()):
                database.run(statement)
            database.run(f"INSERT INTO migrations (name) SELECT {literal(name)}")


def statements(script: str) -> list[str]:
    """Each ends with a semicolon at the end of a line. A comment has its line to itself."""
    return [statement for statement in re.sub(r"(?m)^\s*--.*$", "", script).split(";\n") if statement.strip()]
