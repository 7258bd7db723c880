-- The least that Tygel's ClickHouse users need, for a database named tygel. Give each user one of these roles.

-- A worker creates its own tables and views and deletes old data. It can add to the ledger, but not change or drop it.
CREATE ROLE IF NOT EXISTS tygel_worker;
GRANT CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW, SELECT, INSERT, ALTER ADD COLUMN, ALTER ADD INDEX,
    ALTER DELETE ON tygel.* TO tygel_worker;
REVOKE ALTER ON tygel.ledger FROM tygel_worker;

-- Grafana, and people.
CREATE ROLE IF NOT EXISTS tygel_reader SETTINGS readonly = 1, max_execution_time = 60 CHANGEABLE_IN_READONLY;
GRANT SELECT ON tygel.* TO tygel_reader;
