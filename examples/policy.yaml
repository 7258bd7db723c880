# For agent.py and gateway.py. The default rules apply as well, and one of them revokes a hijacked agent.
grants:
  - {agent: support, model_version: scripted-1, prompt_version: p-1, level: bounded_autonomy}
tools:
  - {name: refund, effect: write}
hooks:
  - {name: gateway, url: "http://127.0.0.1:9000/hook", secret_env: HOOK_SECRET}
