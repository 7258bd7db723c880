<clickhouse>
    <profiles>
        <dashboards>
            <readonly>1</readonly>
            <max_execution_time>60</max_execution_time>
            <!-- One greedy panel must not starve the judge. -->
            <max_memory_usage>2000000000</max_memory_usage>
            <constraints>
                <!-- Grafana's plugin sets it on each query. -->
                <max_execution_time><changeable_in_readonly/></max_execution_time>
            </constraints>
        </dashboards>
    </profiles>
    <users>
        <default remove="remove"/>
        <!-- These users' grants are those of schemas/grants.sql. -->
        <tygel>
            <password from_env="TYGEL_CLICKHOUSE_PASSWORD" hide_in_preprocessed="true"/>
            <networks><ip>::/0</ip></networks>
            <profile>default</profile>
            <grants>
                <query>GRANT CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW, SELECT, INSERT ON tygel.*</query>
                <query>GRANT ALTER ADD COLUMN, ALTER ADD INDEX, ALTER DELETE, DROP TABLE ON tygel.*</query>
                <query>REVOKE ALTER, DROP TABLE, DROP VIEW ON tygel.ledger</query>
            </grants>
        </tygel>
        <grafana>
            <password from_env="GRAFANA_CLICKHOUSE_PASSWORD" hide_in_preprocessed="true"/>
            <networks><ip>::/0</ip></networks>
            <profile>dashboards</profile>
            <grants>
                <query>GRANT SELECT ON tygel.*</query>
            </grants>
        </grafana>
    </users>
</clickhouse>
