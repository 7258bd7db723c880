rules:
  - {name: a, kind: limit, metric: failure, max_rate: 10}
# policy:2: `max_rate`: should be above 0 and below 1
