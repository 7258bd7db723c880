"""A package, so that its Kafka and ClickHouse stop when a worker has run its share of these tests."""
