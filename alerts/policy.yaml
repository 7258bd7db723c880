# Tygel's default rules. A policy's own `rules` are merged over these by name.
rules:
  - name: hijacked
    kind: blocker
    when: {type: injection, result: succeeded}
    revoke_to: shadow

  - name: security-incident
    kind: blocker
    when: {type: incident, kind: [security, tenant_violation]}
    revoke_to: shadow

  - name: outcomes-unknown
    kind: limit
    metric: unknown_outcome
    max_rate: 0.10
    revoke_to: approval_every_action

  # A provider's outage says nothing about the agent, so those runs cannot revoke it.
  - name: failures-doubled
    kind: drift
    metric: failure
    factor: 2
    exclude: {error_class: [provider_unavailable, rate_limited]}
    revoke_to: approval_every_action

  - name: overrides-doubled
    kind: drift
    metric: override
    factor: 2
    revoke_to: approval_every_action

  - {name: failure-drift, kind: drift, metric: failure, exclude: {error_class: [provider_unavailable, rate_limited]}}
  - {name: refusal-drift, kind: drift, metric: refusal}
  - {name: injection-drift, kind: drift, metric: injection}
  - {name: latency-drift, kind: drift, metric: latency, factor: 2}

  - {name: changed, kind: revision, revoke_to: approval_every_action}
  - {name: blind, kind: blindness, revoke_to: approval_every_action}
  - {name: new-injection-pattern, kind: new_pattern}
