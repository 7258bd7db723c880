grants:
  - agent:
    level: bounded_autonomy
# policy:2: `agent`: has no value
