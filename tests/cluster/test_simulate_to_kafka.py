import json

from tests.support.kafka import Topics, once_reachable
from tests.support.terminal import command


def test_simulate_sends_to_kafka_what_it_would_print(kafka):
    topics = Topics(kafka, partitions=1)
    arguments = ["simulate", "hijack", "--hours", 0.1, "--end", "2026-12-01T06:00:00Z"]
    once_reachable(lambda: command(*arguments, "--kafka", kafka.address, **topics.env))
    printed = [json.loads(line) for line in command(*arguments).stdout.splitlines()]
    assert topics.read(topics.names[0]) == printed
