"""A Faust agent that batches with `take`."""

import faust

from benchmarks.throughput.peer_store import BROKER, FOLDER, GROUP, TOPIC, parse, store

app = faust.App(
    GROUP, broker=f"kafka://{BROKER}", datadir=f"{FOLDER}-faust", web_enabled=False, stream_buffer_maxsize=20_000
)


@app.agent(app.topic(TOPIC, value_serializer="raw"))
async def ingest(stream):
    async for texts in stream.take(10_000, within=0.5):
        store([parse(text) for text in texts])


if __name__ == "__main__":
    faust.Worker(app, loglevel="error", redirect_stdouts=False, quiet=True).execute_from_commandline()
