# promtool test rules rules.test.yml
# Most cases list every alert that fires, and so also show that the others keep quiet.
rule_files: [rules.yml]
evaluation_interval: 15s

tests:
  - name: two healthy workers only feed the watchdog
    interval: 15s
    input_series:
      - &up-a {series: 'up{job="tygel", instance="a"}', values: 1x200}
      - &up-b {series: 'up{job="tygel", instance="b"}', values: 1x200}
      - &judge {series: 'tygel_judge{job="tygel", instance="a"}', values: 1x200}
      - &standby {series: 'tygel_judge{job="tygel", instance="b"}', values: 0x200}
      - &judging {series: 'tygel_stalled{job="tygel", instance="a"}', values: 0x200}
      - &events {series: 'tygel_events_accepted_total{job="tygel", instance="a", source="http"}', values: 0+1000x200}
      # One worker gets only bad events, but they are few of all.
      - {series: 'tygel_events_accepted_total{job="tygel", instance="b", source="http"}', values: 0x200}
      - {series: 'tygel_events_rejected_total{job="tygel", instance="b", source="http"}', values: 0+5x200}
      # One failed statement, one slow hook, one short lag, and a standby whose ledger trails.
      - {series: 'tygel_store_errors_total{job="tygel", instance="a"}', values: 0x20 1x180}
      - {series: 'tygel_oldest_undelivered_seconds{job="tygel", instance="a", receiver="hook:h"}', values: 0+15x5 0x195}
      - {series: 'tygel_intake_behind_seconds{job="tygel", instance="a"}', values: 0+15x6 0x194}
      - {series: 'tygel_ledger_sequence{job="tygel", instance="a"}', values: 10+2x200}
      - {series: 'tygel_ledger_sequence{job="tygel", instance="b"}', values: 9+2x200}
      - {series: 'tygel_triggers_standing{job="tygel", instance="a", rule="hijacked", response="revoke"}', values: 1x200}
    alert_rule_test:
      - eval_time: 45m
        alertname: TygelWatchdog
        exp_alerts:
          - exp_labels: {severity: none, component: tygel, job: tygel}
            exp_annotations:
              summary: Tygel is judging, and Prometheus and Alertmanager are passing alerts on
              runbook: docs/runbooks.md#tygelwatchdog
    promql_expr_test:
      - expr: &ever-fired 'group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[1h]))'
        eval_time: 45m
        exp_samples: [&watchdog {labels: '{alertname="TygelWatchdog"}', value: 1}]

  - name: the last worker stops
    interval: 15s
    input_series:
      - {series: 'up{job="tygel", instance="a"}', values: 1x4 0x40}
      - {series: 'tygel_judge{job="tygel", instance="a"}', values: 1x4 stale}
      - {series: 'tygel_stalled{job="tygel", instance="a"}', values: 0x4 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 2m15s, exp_samples: [&down {labels: '{alertname="TygelDown"}', value: 1}]}
      - {expr: *firing, eval_time: 10m, exp_samples: [*down]}

  - name: there has never been a worker
    interval: 15s
    input_series: [{series: 'up{job="other"}', values: 1x10}]
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [*down]}

  - name: the judge's worker stops and the standby takes over
    interval: 15s
    input_series:
      - {series: 'up{job="tygel", instance="a"}', values: 1x4 0x40}
      - *up-b
      - {series: 'tygel_judge{job="tygel", instance="a"}', values: 1x4 stale}
      - {series: 'tygel_judge{job="tygel", instance="b"}', values: 0x6 1x40}
      - {series: 'tygel_stalled{job="tygel", instance="b"}', values: 0x4 1 1 0x40}
    alert_rule_test:
      - eval_time: 7m
        alertname: TygelWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, component: tygel, job: tygel, instance: a}
            exp_annotations:
              summary: The worker a does not answer; the others carry on
              runbook: docs/runbooks.md#tygelworkerdown
    promql_expr_test:
      - {expr: *ever-fired, eval_time: 7m, exp_samples: [*watchdog, {labels: '{alertname="TygelWorkerDown"}', value: 1}]}

  - name: nobody judges
    interval: 15s
    input_series: [*up-b, *standby]
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="TygelNoJudge"}', value: 1}]}

  - name: the judge stalls, and the watchdog goes unfed
    interval: 15s
    input_series: [*up-a, *judge, &stalling {series: 'tygel_stalled{job="tygel", instance="a"}', values: 0 1x40}]
    promql_expr_test:
      - {expr: *firing, eval_time: 2m15s, exp_samples: [{labels: '{alertname="TygelJudgeStalled"}', value: 1}]}

  - name: ClickHouse fails, which fires before the stall and the lag that it causes
    interval: 15s
    input_series:
      - *up-a
      - *judge
      - *stalling
      - &falling-behind {series: 'tygel_intake_behind_seconds{job="tygel", instance="a"}', values: 0+15x40}
      - {series: 'tygel_store_errors_total{job="tygel", instance="a"}', values: 0+10x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="TygelStoreFailing"}', value: 1}]}

  - name: the consumer is paused, which fires before the stall that it causes
    interval: 15s
    input_series: [*up-a, *judge, *falling-behind, {series: 'tygel_stalled{job="tygel", instance="a"}', values: 0x8 1x40}]
    alert_rule_test:
      - eval_time: 3m
        alertname: TygelIntakeBehind
        exp_alerts:
          - exp_labels: {severity: critical, component: tygel, job: tygel}
            exp_annotations:
              summary: Intake is 3m 0s behind, and revocations come that much later
              runbook: docs/runbooks.md#tygelintakebehind
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="TygelIntakeBehind"}', value: 1}]}

  - name: every event from one source is rejected
    interval: 15s
    input_series:
      - *up-a
      - *events
      - {series: 'tygel_events_accepted_total{job="tygel", instance="a", source="kafka"}', values: 0x60}
      - {series: 'tygel_events_rejected_total{job="tygel", instance="a", source="kafka"}', values: 0+1x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: TygelEventsRejected}
      - eval_time: 11m
        alertname: TygelEventsRejected
        exp_alerts:
          - exp_labels: {severity: warning, component: tygel, job: tygel, source: kafka}
            exp_annotations:
              summary: More than one event in a hundred from kafka is rejected
              runbook: docs/runbooks.md#tygeleventsrejected

  - name: events stop
    interval: 15s
    input_series:
      - *up-a
      - {series: 'tygel_events_accepted_total{job="tygel", instance="a", source="http"}', values: 0+10x20 200x180}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - {expr: *firing, eval_time: 36m, exp_samples: [&no-events {labels: '{alertname="TygelNoEvents"}', value: 1}]}

  - name: no event has come since the start
    interval: 15s
    input_series: [*up-a, *judge, *judging]
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: [*watchdog, *no-events]}

  - name: one stray event passes, but a steady flow of them fires
    interval: 1m
    input_series: [*up-a, {series: 'tygel_unattributed_events{job="tygel", instance="a"}', values: 1x10 0x10 40x40}]
    promql_expr_test:
      - {expr: *ever-fired, eval_time: 50m, exp_samples: []}
      - {expr: *firing, eval_time: 53m, exp_samples: [{labels: '{alertname="TygelUnattributedEvents"}', value: 1}]}

  - name: one hook fails and one works, and both workers report it
    interval: 15s
    input_series:
      - *up-a
      - {series: 'tygel_oldest_undelivered_seconds{job="tygel", instance="a", receiver="hook:gateway"}', values: 0+15x20}
      - {series: 'tygel_oldest_undelivered_seconds{job="tygel", instance="b", receiver="hook:gateway"}', values: 0+15x20}
      - {series: 'tygel_oldest_undelivered_seconds{job="tygel", instance="a", receiver="hook:chat"}', values: 0x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: TygelHookFailing
        exp_alerts:
          - exp_labels: {severity: critical, component: tygel, job: tygel, receiver: "hook:gateway"}
            exp_annotations:
              summary: hook:gateway has not taken a decision for 3m 0s
              runbook: docs/runbooks.md#tygelhookfailing

  - name: an Alertmanager does not answer
    interval: 15s
    input_series:
      - *up-a
      - {series: 'tygel_deliveries_total{job="tygel", instance="a", receiver="alertmanager:1", result="delivered"}', values: 0+1x20}
      - {series: 'tygel_deliveries_total{job="tygel", instance="a", receiver="alertmanager:2", result="failed"}', values: 0+1x20}
      - {series: 'tygel_deliveries_total{job="tygel", instance="a", receiver="hook:chat", result="failed"}', values: 0+1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="TygelAlertmanagerUnreachable"}', value: 1}]}

  - name: two rules raise, and both workers report it
    interval: 15s
    input_series:
      - *up-a
      - {series: 'tygel_triggers_standing{job="tygel", instance="a", rule="rule-erroring", response="alert"}', values: 2x10}
      - {series: 'tygel_triggers_standing{job="tygel", instance="b", rule="rule-erroring", response="alert"}', values: 2x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: TygelRuleErroring
        exp_alerts:
          - exp_labels: {severity: critical, component: tygel, job: tygel}
            exp_annotations:
              summary: "Rules that are not being judged: 2"
              runbook: docs/runbooks.md#rule-erroring

  - name: a policy edit is refused, and then mended
    interval: 15s
    input_series: [*up-a, {series: 'tygel_policy_reload_failing{job="tygel", instance="a"}', values: 1x12 0x10}]
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="TygelPolicyRefused"}', value: 1}]}
      - {expr: *firing, eval_time: 4m, exp_samples: []}

  - name: Tygel comes back with a shorter ledger
    interval: 15s
    input_series: [*up-a, {series: 'tygel_ledger_sequence{job="tygel", instance="a"}', values: 90x4 stale _ 12x20}]
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: [{labels: '{alertname="TygelLedgerShrank"}', value: 1}]}
