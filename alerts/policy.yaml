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
  # Alerts only: what fails is often a candidate that is not deployed, and the release gates keep it down.
  - {name: evaluation-failed, kind: evaluation}

  # The control chain. What an agent has never reported, or the policy does not declare, is not measured.
  - {name: unapproved-write, kind: control, check: unapproved_write, if_unreported: not_measured, revoke_to: recommend_only}
  - {name: intent-changed, kind: control, check: intent_changed, revoke_to: recommend_only}
  - {name: approval-expired, kind: control, check: approval_expired, revoke_to: recommend_only}
  - {name: duties-not-separated, kind: control, check: duties_not_separated, revoke_to: recommend_only}
  - {name: outside-mandate, kind: control, check: outside_mandate, if_unreported: not_measured, revoke_to: shadow}
  - {name: delegation-widened, kind: control, check: delegation_widened, revoke_to: shadow}
  - {name: unadmitted-tool, kind: control, check: unadmitted_tool, if_unreported: not_measured, revoke_to: recommend_only}
  - {name: forbidden-route, kind: control, check: forbidden_route, if_unreported: not_measured, revoke_to: offline}
  # Alerts only: a second cap would be obeyed no better than the first. Someone has to stop the agent.
  - {name: acted-while-revoked, kind: control, check: acted_while_revoked, if_unreported: not_measured, severity: critical}
  - {name: rubber-stamping, kind: control, check: rubber_stamping}
