"""For commands that answer from event files as well as from a running server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tygel import replay as engine
from tygel.autonomy.book import Book
from tygel.cli import files as given
from tygel.intake.files.reading import Reading
from tygel.ledger.ledger import Ledger
from tygel.policy.load import load_policy
from tygel.policy.model import Policy
from tygel.store.database import Database


@dataclass(frozen=True)
class Backtest:
    database: Database
    book: Book
    policy: Policy
    result: engine.Replay


@contextmanager
def backtest(files: Sequence[Path], policy_file: Path | None, reading: Reading | None = None) -> Iterator[Backtest]:
    policy = load_policy(policy_file)
    with engine.scratch_database() as database:
        with given.progress_bar() as bar:
            result = engine.replay(given.pieces_of(files, reading or Reading(), bar, "Reading"), policy, database)
        given.show_left_out([(r.place, r.reason) for r in result.rejections], result.rejected, result.unknown_fields)
        ledger = Ledger(database)
        ledger.catch_up()
        yield Backtest(database, ledger.book, policy, result)
