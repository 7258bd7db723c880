grants:
  - {agent: hr, level: bounded}
# policy:2: `level` cannot be `bounded`; did you mean `bounded_autonomy`?
