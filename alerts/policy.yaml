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

  # A provider's outage says nothing about the agent, so those runs cannot count against it.
  - name: outcomes-unknown
    kind: limit
    metric: unknown_outcome
    max_rate: 0.10
    exclude: {error_class: &provider-errors [provider_unavailable, rate_limited]}
    revoke_to: approval_every_action

  # Large drift revokes.
  - name: failures-jumped
    metric: failure
    <<: &large
      kind: drift
      size: large
      ignore_outages: true
      exclude: &own-runs {error_class: *provider-errors}
      revoke_to: approval_every_action
  - {name: overrides-jumped, metric: override, <<: *large}
  - {name: refusals-jumped, metric: refusal, <<: *large}

  # So does large drift that outlasts one redeploy after another, none of which runs long enough to show it.
  - name: failures-persist
    metric: failure
    <<: &lasting {<<: *large, by: [agent, environment], bucket: 30m, spans_redeploys: true}
  - {name: overrides-persist, metric: override, <<: *lasting}
  - {name: refusals-persist, metric: refusal, <<: *lasting}

  # An outage is one page for its environment, whether or not its failures carry an error class.
  - {name: provider-errors, kind: limit, metric: failure, error_class: *provider-errors, max_rate: 0.03, by: [environment], severity: critical}
  - {name: fleet-failing, kind: outage, metric: failure, exclude: *own-runs, severity: critical}
  - {name: fleet-slow, kind: outage, metric: latency, exclude: *own-runs}

  # Small drift alerts.
  - name: override-drift
    metric: override
    <<: &small {kind: drift, quiet_if_explained: true, ignore_outages: true, exclude: *own-runs}
  - {name: failure-drift, metric: failure, <<: *small}
  - {name: refusal-drift, metric: refusal, <<: *small}
  - {name: injection-drift, metric: injection, <<: *small, ignore_outages: false}
  - {name: abstention-drift, metric: abstention, <<: *small}
  - {name: escalation-drift, metric: escalation, <<: *small}
  - {name: latency-drift, metric: latency, <<: *small, factor: 2}
  - {name: cost-drift, metric: cost, <<: *small, factor: 2}
  - {name: scanning-dropped, kind: drift, metric: unscanned, by: [environment], exclude: *own-runs}
  - {name: worse-than-beside, kind: canary, metric: failure, factor: 1.25, quiet_if_explained: true, exclude: *own-runs}
  - {name: mix-changed, kind: mix, severity: info}

  # Pooled, to find what is spread too thinly for any one configuration to show it.
  - {name: failures-by-agent, metric: failure, by: [agent, environment], <<: *small}
  - {name: failures-by-model, metric: failure, by: [model_version], <<: *small}
  - {name: failures-by-prompt, metric: failure, by: [prompt_version], <<: *small}
  - {name: failures-by-tools, metric: failure, by: [tool_version], <<: *small}
  - {name: failures-by-policy, metric: failure, by: [policy_version], <<: *small}
  - {name: failures-by-data, metric: failure, by: [data_version], <<: *small}
  - {name: overrides-by-model, metric: override, by: [model_version], <<: *small}
  - {name: refusals-by-policy, metric: refusal, by: [policy_version], <<: *small}

  - {name: changed, kind: revision, revoke_to: approval_every_action}
  - {name: blind, kind: blindness, revoke_to: approval_every_action}
  - {name: model-swapped, kind: model_swap}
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
