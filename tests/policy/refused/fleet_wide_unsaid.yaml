rules:
  - {name: a, kind: drift, metric: failure, by: [model_version], revoke_to: shadow}
# add `fleet_wide: true`
