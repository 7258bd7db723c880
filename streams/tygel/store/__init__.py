"""ClickHouse: the events as they arrived, and the runs and counts folded from them."""
