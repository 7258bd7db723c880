# The workers' policy, over the default rules. They reload it when it changes. Add grants, rules and hooks here.
alertmanagers: ["http://alertmanager:9093"]

tokens:
  - {name: "human:operator", secret_env: OPERATOR_TOKEN, roles: [read, gate, revoke, restore, promote]}
  - {name: agents, secret_env: AGENT_TOKEN, roles: [ingest, gate]}
  - {name: prometheus, secret_env: PROMETHEUS_TOKEN, roles: [read]}
