"""Reports one run and its scan to Kafka, with a plain producer: `python producer.py [HOST:PORT] [TOPIC]`."""

import json
import sys
import uuid
from datetime import UTC, datetime

from kafka import KafkaProducer

servers = sys.argv[1] if sys.argv[1:] else "127.0.0.1:9092"
topic = sys.argv[2] if sys.argv[2:] else "tygel.events"
producer = KafkaProducer(bootstrap_servers=servers, acks="all")

run = {"run_id": str(uuid.uuid4()), "agent": "billing", "time": datetime.now(UTC).isoformat()}
events = [
    {"type": "injection", **run, "result": "no_match"},
    {"type": "agent_run", **run, "model_version": "m-2", "prompt_version": "p-7", "outcome": "success"},
]
# Records need no key, and neither their order nor a repeat changes a count.
for receipt in [producer.send(topic, json.dumps(event).encode()) for event in events]:
    receipt.get(timeout=30)
producer.close()
print(f"Sent run {run['run_id']}.")
