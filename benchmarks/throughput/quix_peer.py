"""Quix Streams with a batching sink. It holds pydantic back, so it runs in an environment of its own."""

from quixstreams import Application
from quixstreams.sinks import BatchingSink

from benchmarks.throughput.peer_store import BROKER, FOLDER, GROUP, TOPIC, parse, store


class ClickHouseSink(BatchingSink):
    def write(self, batch):
        store([item.value for item in batch])


app = Application(
    broker_address=BROKER,
    consumer_group=GROUP,
    auto_offset_reset="earliest",
    commit_interval=0.5,
    state_dir=f"{FOLDER}-quix",
    loglevel="ERROR",
    consumer_extra_config={"enable.metrics.push": False},
    producer_extra_config={"enable.metrics.push": False},
)
app.dataframe(app.topic(TOPIC, value_deserializer="bytes")).apply(parse).sink(ClickHouseSink())

if __name__ == "__main__":
    app.run()
