# policy.yaml with the simulated fleet's grants. Made by `python -m scripts.generate`.
alertmanagers: ["http://alertmanager:9093"]

tokens:
  - {name: "human:operator", secret_env: OPERATOR_TOKEN, roles: [read, gate, revoke, restore, promote]}
  - {name: agents, secret_env: AGENT_TOKEN, roles: [ingest, gate]}
  - {name: prometheus, secret_env: PROMETHEUS_TOKEN, roles: [read]}

grants:
  - {agent: support-triage, model_version: large-0915, level: bounded_autonomy}
  - {agent: invoice-matcher, model_version: small-0801, level: bounded_autonomy}
  - {agent: mail-assistant, model_version: large-0915, level: bounded_autonomy}
  - {agent: code-reviewer, model_version: coder-1002, level: bounded_autonomy}
tools:
  - {name: hr.read, effect: read}
  - {name: hr.update, effect: write, agents: [hr-executor]}
  - {name: hr.export, effect: read}
routes:
  - {data_class: personal, endpoints: [local]}
