rules:
  - name: a
    kind: drfit
# policy:3: `kind` cannot be `drfit`; did you mean `drift`?
