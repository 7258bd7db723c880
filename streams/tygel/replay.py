"""Backtests a policy: the live engine, on event time, in a database of its own."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from tygel.autonomy.trigger import Trigger
from tygel.clock import EPOCH, wall_clock
from tygel.events.validate import validate
from tygel.intake.files import Piece
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.reports.configurations import Configuration, configurations
from tygel.store.attribution import count_unattributed
from tygel.store.cursor import Cursor, read_head
from tygel.store.database import Database
from tygel.store.fold import EVENTS_PER_FOLD, fold_events
from tygel.store.migrate import migrate
from tygel.store.progress import Progress, save_progress
from tygel.store.sql import literal
from tygel.store.tally import TALLY, fold_rules
from tygel.store.writer import Writer

MAX_LISTED_REJECTIONS = 100
MAX_WAITING_PIECES = 16


class Rejected(BaseModel):
    place: str
    reason: str


class Replay(BaseModel):
    accepted: int = 0
    rejected: int = 0
    configurations: list[Configuration] = []
    triggers: list[Trigger] = []
    unattributed: int = 0
    unknown_fields: Counter[str] = Counter()
    rejections: list[Rejected] = []


@contextmanager
def scratch_database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="tygel-") as folder, closing(Database.embedded(Path(folder))) as database:
        yield database


def replay(
    pieces: Iterable[Piece], policy: Policy, database: Database, on_judging: Callable[[], None] = lambda: None
) -> Replay:
    """The database must be new. It holds the runs and the ledger afterwards."""
    result = Replay()
    _store(pieces, policy, database, result)
    on_judging()
    ledger = Ledger(database)
    end = last_event_time(database)
    judge = Judge(database, ledger, policy, worker="replay")
    judge.take_office(end)
    judge.look_once(Moment(now=end, heard_through=end, listening_since=EPOCH, live=False))
    result.configurations = configurations(database, ledger.book, policy=policy, now=end)
    result.triggers = sorted(ledger.book.triggers.values(), key=lambda trigger: trigger.time)
    result.unattributed = count_unattributed(database, EPOCH, wall_clock())
    return result


def _store(pieces: Iterable[Piece], policy: Policy, database: Database, result: Replay) -> None:
    """ClickHouse starts up, writes and folds in one thread while the next piece is validated in this one."""
    loader = _Loader(database, policy)
    with ThreadPoolExecutor(1) as clickhouse:
        waiting: list[Future[None]] = [clickhouse.submit(migrate, database)]
        for piece in pieces:
            batch = validate(piece.texts)
            result.accepted += batch.accepted
            result.rejected += len(batch.rejected)
            result.unknown_fields += batch.unknown_fields
            for rejection in batch.rejected[: MAX_LISTED_REJECTIONS - len(result.rejections)]:
                result.rejections.append(Rejected(place=piece.place(rejection.index), reason=rejection.reason))
            waiting.append(clickhouse.submit(loader.load, batch.events))
            while len(waiting) > MAX_WAITING_PIECES:
                waiting.pop(0).result()
        for load in waiting:
            load.result()


class _Loader:
    """Folds events as they are written, which leaves the judge less to do."""

    def __init__(self, database: Database, policy: Policy) -> None:
        self._database = database
        self._writer = Writer(database)
        # Nothing times out before the clock is known.
        self._rules = fold_rules(policy, now=EPOCH, arrived_by=EPOCH)
        self._folded: Cursor = {}

    def load(self, events: pa.Table) -> None:
        self._writer.write(events)
        head = read_head(self._database)
        if (new := head.since(self._folded)).size >= EVENTS_PER_FOLD * 3 // 4:
            fold_events(self._database, new, self._rules)
            self._folded = head.last
            save_progress(self._database, {TALLY: Progress(cursor=head.last)}, wall_clock())


def last_event_time(database: Database) -> datetime:
    """A stray event from far in the future does not move the clock, or every agent would seem to have gone silent."""
    last: datetime = database.value(
        f"""WITH (SELECT quantilesExactLow(0.1, 0.9)(toInt64(toUnixTimestamp(time))) FROM events) AS bulk
        SELECT max(time) FROM events
        WHERE time <= {literal(wall_clock())} OR toUnixTimestamp(time) <= 2 * bulk[2] - bulk[1] + 3600"""
    )
    return last
