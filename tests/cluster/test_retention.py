import json
from datetime import timedelta

from tests.support.engine import Engine
from tests.support.events import at, event, hijack, run, texts
from tygel.events.validate import validate
from tygel.store import export
from tygel.store.retention import expire

DAY = timedelta(days=1).total_seconds()
# Bounded by the number of workers and rules, or kept on purpose.
NEVER_EXPIRED = {"ledger", "evaluations", "migrations", "progress", "workers"}


def filled_tables(database):
    tables = database.rows("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%Tree'")
    return {row["name"] for row in tables if database.value(f"SELECT count() FROM {row['name']}")}


def test_events_go_first_and_then_counts_but_never_the_ledger_or_a_cap(database):
    engine = Engine(database)
    engine.send(run("old", 0, duration_ms=5), hijack("old", 0), event("heartbeat", 0, agent="hr", stopping=True))
    engine.look(1)
    engine.now = at(40 * DAY)
    engine.send(run("new", engine.now, agent="other"))
    engine.look()
    ledger = list(engine.ledger.rows())

    expire(database, at(10 * DAY), at(-50 * DAY))
    assert database.rows("SELECT run_id FROM events") == [{"run_id": "new"}]
    assert database.value("SELECT sum(runs) FROM counts FINAL") == 2

    assert expire(database, at(100 * DAY), at(100 * DAY))
    assert filled_tables(database) <= NEVER_EXPIRED
    engine.restart()
    engine.look(101 * DAY)
    assert list(engine.ledger.rows())[: len(ledger)] == ledger
    assert engine.level(agent="hr") == "shadow"


def test_a_writer_whose_old_rows_were_deleted_is_still_read(database):
    engine = Engine(database)
    engine.send(run("old", 0))
    engine.look(40 * DAY)
    expire(database, at(10 * DAY), at(10 * DAY))
    engine.send(run("new", engine.now), hijack("new", engine.now))
    engine.look()
    assert engine.level(agent="hr") == "shadow"


def test_an_export_holds_what_was_sent_in_its_range_across_pages(database, monkeypatch):
    monkeypatch.setattr(export, "PAGE", 2)
    engine = Engine(database)
    sent = [
        run('a "quoted" \\ / \n \u2028 å 🐎', 1.000001, verified=False, tokens=0, cost_usd=0.1, duration_ms=1e15),
        event("mandate", 2, run_id="r", tools=[], tenants=["a", "b"], expires_at=at(9).isoformat()),
        event("evaluation", 3, agent="hr", suite="s", suite_revision="1", case="c", result="pass", attempt=2),
        event("heartbeat", 4, agent="hr", stopping=True, runs_total=7),
        hijack("r", 5),
    ]
    for each in (run("early", 0), *sent, run("late", 6)):
        engine.restart()
        engine.send(each)
    lines, place = [], (0, 0)
    while place:
        page = export.export_page(database, at(1), at(6), place)
        lines, place = lines + page.lines, page.last

    def meaning(events):
        return [validate([text]).events.to_pylist() for text in texts(events)]

    assert meaning(sorted(map(json.loads, lines), key=lambda each: each["time"])) == meaning(sent)
