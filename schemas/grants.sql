-- The least that Tygel's ClickHouse users need, for a database named tygel. Give each user one of these roles.

-- A worker creates its own tables and views and deletes old data. It can add to the ledger, but not change or drop it.
-- ClickHouse 26.3 and 26.7 ask for DROP TABLE to replace a view.
CREATE ROLE IF NOT EXISTS tygel_worker;
GRANT CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW, SELECT, INSERT, ALTER ADD COLUMN, ALTER ADD INDEX,
    ALTER DELETE, DROP TABLE ON tygel.* TO tygel_worker;
REVOKE ALTER, DROP TABLE, DROP VIEW ON tygel.ledger FROM tygel_worker;

-- Grafana, and people.
CREATE ROLE IF NOT EXISTS tygel_reader SETTINGS readonly = 1, max_execution_time = 60 CHANGEABLE_IN_READONLY;
GRANT SELECT ON tygel.* TO tygel_reader;
