global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/tygel/alerts/rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: tygel
    authorization:
      credentials_file: /run/secrets/prometheus_token
    static_configs:
      - targets: ["worker-1:8750", "worker-2:8750"]
