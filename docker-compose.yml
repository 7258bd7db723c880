# Two workers on Kafka and ClickHouse, with Prometheus, Alertmanager and Grafana. See docs/compose.md.
#   deploy/make-env && docker compose up --build --wait
name: tygel

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-tygel: &tygel
  <<: *service
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  init: true

x-worker: &worker
  <<: *tygel
  stop_grace_period: 30s
  environment:
    TYGEL_KAFKA: kafka:19092
    TYGEL_CLICKHOUSE: http://tygel@clickhouse:8123/tygel
    TYGEL_CLICKHOUSE_PASSWORD: ${TYGEL_CLICKHOUSE_PASSWORD:?run deploy/make-env first}
    TYGEL_LEDGER_KEY: ${TYGEL_LEDGER_KEY:?run deploy/make-env first}
    TYGEL_POLICY: /etc/tygel/${POLICY_FILE:-policy.yaml}
    TYGEL_PUBLIC_URL: ${TYGEL_PUBLIC_URL:-http://127.0.0.1:8750}
    OPERATOR_TOKEN: ${OPERATOR_TOKEN:?run deploy/make-env first}
    AGENT_TOKEN: ${AGENT_TOKEN:?run deploy/make-env first}
    PROMETHEUS_TOKEN: ${PROMETHEUS_TOKEN:?run deploy/make-env first}
  # The folder and not the file, or an editor that replaces the file would hide the change from the workers.
  volumes: ["./deploy/tygel:/etc/tygel:ro"]
  depends_on:
    kafka: {condition: service_healthy}
    clickhouse: {condition: service_healthy}

services:
  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8750:8750"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8751:8750"]

  demo:
    <<: *tygel
    profiles: [demo]
    restart: "no"
    command: [simulate, demo, --live, --kafka, "kafka:19092"]
    healthcheck: {disable: true}
    depends_on:
      worker-1: {condition: service_healthy}

  kafka:
    <<: *service
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTROLLER://localhost:29093,INSIDE://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:29093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      interval: 30s
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]

  clickhouse:
    <<: *service
    image: clickhouse:26.7.5.10
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: 1
      TYGEL_CLICKHOUSE_PASSWORD: ${TYGEL_CLICKHOUSE_PASSWORD:?run deploy/make-env first}
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?run deploy/make-env first}
    ulimits: {nofile: 262144}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse/server.xml:/etc/clickhouse-server/config.d/tygel.xml:ro
      - ./deploy/clickhouse/users.xml:/etc/clickhouse-server/users.d/tygel.xml:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8123/ping"]

  # It waits for no worker: a Tygel that never starts must page too.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    ports: ["127.0.0.1:9090:9090"]
    cap_drop: [ALL]
    secrets: [prometheus_token]
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts:/etc/tygel/alerts:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/etc/tygel/alerts/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    cap_drop: [ALL]
    volumes:
      - alertmanager:/alertmanager
      - ./alerts:/etc/tygel/alerts:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.4.3
    ports: ["127.0.0.1:3000:3000"]
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run deploy/make-env first}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run deploy/make-env first}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/tygel/dashboards/tygel-overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?run deploy/make-env first}
    volumes:
      - grafana:/var/lib/grafana
      - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/json:/etc/tygel/dashboards:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

secrets:
  prometheus_token:
    environment: PROMETHEUS_TOKEN

volumes:
  kafka:
  clickhouse:
  prometheus:
  alertmanager:
  grafana:
