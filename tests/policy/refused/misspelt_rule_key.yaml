rules:
  - name: failing
    kind: limit
    metric: failure
    max_rate: 0.1
    revoke_too: shadow
# policy:6: unknown key `revoke_too`; did you mean `revoke_to`?
