"""The ledger's append is a compare-and-swap, made of ClickHouse's insert deduplication."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.engine import Engine
from tests.support.events import hijack, run
from tests.support.server import PATIENCE_SECONDS
from tygel.autonomy.decisions import JudgeElected
from tygel.judge.docket import Deposed
from tygel.judge.judge import Judge
from tygel.ledger.ledger import Ledger
from tygel.store.migrate import migrate


def elect(ledger, worker):
    return ledger.append("test", lambda _: [JudgeElected(worker=worker)])


def test_racing_workers_each_get_a_number_of_their_own(database, monkeypatch):
    # No writer crashes here, so one that is slow to commit must not be taken for dead.
    monkeypatch.setattr("tygel.ledger.ledger.COMMIT_SECONDS", PATIENCE_SECONDS)
    migrate(database)

    def append_ten(worker):
        ledger = Ledger(database, b"key")
        return [entry.sequence for _ in range(10) for entry in elect(ledger, worker)]

    with ThreadPoolExecutor() as threads:
        told = sorted(number for numbers in threads.map(append_ten, "abc") for number in numbers)
    assert told == [row["sequence"] for row in Ledger(database).rows()] == list(range(1, 31))


def test_a_judge_that_was_replaced_can_decide_nothing(database):
    engine = Engine(database)
    Judge(database, Ledger(database, b"key"), engine.policy, "successor").take_office(engine.now)
    engine.send(run("r-1", 0), hijack("r-1", 0))
    with pytest.raises(Deposed):
        engine.look(1)
    assert not engine.triggers


def test_a_token_that_was_spent_without_its_row_does_not_stop_the_ledger(database):
    """ClickHouse notes the token before it commits the part, so a crash or a full disk can come between the two."""
    migrate(database)
    elect(Ledger(database, b"key"), "lost")
    database.run("ALTER TABLE ledger DELETE WHERE true", {"mutations_sync": 1})
    assert [entry.sequence for entry in elect(Ledger(database, b"key"), "next")] == [1]
