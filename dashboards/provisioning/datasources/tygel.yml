apiVersion: 1
datasources:
  - name: Prometheus
    uid: tygel-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
  - name: ClickHouse
    uid: tygel-clickhouse
    type: grafana-clickhouse-datasource
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: grafana
      defaultDatabase: tygel
    secureJsonData:
      password: $GRAFANA_CLICKHOUSE_PASSWORD
