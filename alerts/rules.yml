# Prometheus rules that watch Tygel itself. Triggers about agents do not pass through here: Tygel sends them straight
# to Alertmanager. The rules expect the workers of one install under job="tygel". Test: promtool test rules rules.test.yml
groups:
  - name: tygel
    rules:
      - alert: TygelDown
        expr: absent(up{job="tygel"} == 1)
        for: 1m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: No Tygel worker answers, so nothing is being judged or revoked
          runbook: docs/runbooks.md#tygeldown

      - alert: TygelWorkerDown
        expr: up{job="tygel"} == 0 and on (job) up{job="tygel"} == 1
        for: 5m
        labels: {severity: warning, component: tygel}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer; the others carry on"
          runbook: docs/runbooks.md#tygelworkerdown

      - alert: TygelNoJudge
        expr: max by (job) (tygel_judge) == 0
        for: 2m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: No worker is the judge, so nothing is being revoked
          runbook: docs/runbooks.md#tygelnojudge

      - alert: TygelJudgeStalled
        expr: max by (job) (tygel_stalled) == 1
        for: 2m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: Judging has stalled, and the gate gives at most the default level
          runbook: docs/runbooks.md#tygeljudgestalled

      - alert: TygelStoreFailing
        expr: sum by (job) (rate(tygel_store_errors_total[1m])) > 0
        for: 90s
        labels: {severity: critical, component: tygel}
        annotations:
          summary: ClickHouse keeps failing Tygel's queries or inserts
          runbook: docs/runbooks.md#tygelstorefailing

      - alert: TygelIntakeBehind
        expr: max by (job) (tygel_intake_behind_seconds) > 60
        for: 1m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: "Intake is {{ $value | humanizeDuration }} behind, and revocations come that much later"
          runbook: docs/runbooks.md#tygelintakebehind

      - alert: TygelEventsRejected
        expr: |
          sum by (job, source) (rate(tygel_events_rejected_total[5m]))
            > 0.01 * sum by (job, source) (rate(tygel_events_accepted_total[5m]))
        for: 10m
        labels: {severity: warning, component: tygel}
        annotations:
          summary: "More than one event in a hundred from {{ $labels.source }} is rejected"
          runbook: docs/runbooks.md#tygeleventsrejected

      - alert: TygelNoEvents
        expr: |
          sum by (job) (rate(tygel_events_accepted_total[15m])) == 0
            or max by (job) (tygel_judge) unless on (job) tygel_events_accepted_total
        for: 15m
        labels: {severity: warning, component: tygel}
        annotations:
          summary: No event has arrived from any agent for 15 minutes or more
          runbook: docs/runbooks.md#tygelnoevents

      - alert: TygelUnattributedEvents
        expr: max by (job) (tygel_unattributed_events) > 0
        for: 30m
        labels: {severity: warning, component: tygel}
        annotations:
          summary: "{{ $value }} recent events name a run that has not arrived, so they count for no agent"
          runbook: docs/runbooks.md#tygelunattributedevents

      - alert: TygelHookFailing
        expr: min by (job, receiver) (tygel_oldest_undelivered_seconds) > 60
        for: 1m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: "{{ $labels.receiver }} has not taken a decision for {{ $value | humanizeDuration }}"
          runbook: docs/runbooks.md#tygelhookfailing

      - alert: TygelAlertmanagerUnreachable
        expr: |
          sum by (job, receiver) (rate(tygel_deliveries_total{receiver=~"alertmanager:.+", result="failed"}[1m])) > 0
        for: 2m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: "Tygel cannot reach {{ $labels.receiver }}, so triggers may stand that nobody has been paged for"
          runbook: docs/runbooks.md#tygelalertmanagerunreachable

      - alert: TygelRuleErroring
        expr: max by (job) (sum by (job, instance) (tygel_triggers_standing{rule="rule-erroring"})) > 0
        for: 1m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: "Rules that are not being judged: {{ $value }}"
          runbook: docs/runbooks.md#rule-erroring

      - alert: TygelPolicyRefused
        expr: max by (job) (tygel_policy_reload_failing) == 1
        for: 2m
        labels: {severity: warning, component: tygel}
        annotations:
          summary: The policy file was refused; the last good one is in force, and a restart would fail
          runbook: docs/runbooks.md#tygelpolicyrefused

      - alert: TygelLedgerShrank
        expr: max by (job) (tygel_ledger_sequence) < max by (job) (max_over_time(tygel_ledger_sequence[1h]))
        for: 2m
        labels: {severity: critical, component: tygel}
        annotations:
          summary: The ledger is shorter than it was, so caps may have been lost
          runbook: docs/runbooks.md#tygelledgershrank

      # The dead man's switch. It fires for as long as all is well, to a service that pages when it stops.
      - alert: TygelWatchdog
        expr: max by (job) (tygel_judge == 1 and tygel_stalled == 0)
        labels: {severity: none, component: tygel}
        annotations:
          summary: Tygel is judging, and Prometheus and Alertmanager are passing alerts on
          runbook: docs/runbooks.md#tygelwatchdog
