import time

from tests.cluster.consuming import consuming
from tests.support.events import run
from tests.support.server import eventually
from tygel.intake.kafka import consumer, reader
from tygel.store.migrate import migrate
from tygel.store.writer import SharedWriter, Writer

RECORDS = 2_000


class CountingWriter(SharedWriter):
    submitted = 0

    def submit(self, events):
        self.submitted += events.num_rows
        return super().submit(events)


def test_while_the_store_hangs_few_batches_are_taken_and_none_committed(monkeypatch, topics, database):
    monkeypatch.setattr(reader, "MOST_RECORDS", 100)
    migrate(database)
    writer = CountingWriter(Writer(database))
    topics.create().send(*(run(f"r-{i}", i) for i in range(RECORDS)))
    with consuming(monkeypatch, topics.env, writer) as (_, tasks):
        eventually(lambda: writer.submitted)
        time.sleep(1.5)
        assert writer.submitted <= 100 * (consumer.MAX_UNSTORED_BATCHES + 2)
        assert topics.uncommitted() == RECORDS

        tasks.start("writer", lambda _: writer.run())
        eventually(lambda: not topics.uncommitted(), every=0.2)
    assert database.value("SELECT uniqExact(run_id) FROM events") == RECORDS
