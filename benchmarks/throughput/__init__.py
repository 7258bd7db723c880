"""Events through Kafka into ClickHouse: Tygel, which also judges them, beside pipelines that only store them."""
