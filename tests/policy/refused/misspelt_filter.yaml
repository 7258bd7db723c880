rules:
  - {name: a, kind: drift, metric: failure, exclude: {error: x}}
# policy:2: unknown key `error`; did you mean `error_class`?
