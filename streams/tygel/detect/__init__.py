"""The statistics, as pure functions of counts. Nothing here knows of events, rules or ClickHouse."""
