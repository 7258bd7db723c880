# Routing for Tygel's triggers and for the rules in rules.yml.
# The receivers send nothing until you fill them in; examples/ has PagerDuty, Slack and a dead man's switch.
templates: [tygel.tmpl]

route:
  receiver: notices
  # A rule that fires for forty agents at once is one notice.
  group_by: [alertname, rule, environment, team]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: ['alertname="TygelWatchdog"']
      receiver: watchdog
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    - matchers: ['severity="critical"']
      receiver: pages
      group_wait: 5s
      group_interval: 30s
      repeat_interval: 4h

# A cause silences its symptoms. Nothing silences a revocation.
inhibit_rules:
  - source_matchers: ['alertname="TygelDown"']
    target_matchers: ['component="tygel"', 'alertname!="TygelDown"']
  - source_matchers: ['alertname="TygelStoreFailing"']
    target_matchers: ['alertname=~"TygelNoJudge|TygelJudgeStalled|TygelIntakeBehind|TygelNoEvents"']
  - source_matchers: ['alertname="TygelNoJudge"']
    target_matchers: ['alertname=~"TygelJudgeStalled|TygelHookFailing"']
  - source_matchers: ['alertname="TygelIntakeBehind"']
    target_matchers: ['alertname=~"TygelNoEvents|TygelUnattributedEvents"']
  # Tygel's own alert names the rule and the cause. Prometheus's is for when that one does not get through.
  - source_matchers: ['rule="rule-erroring"']
    target_matchers: ['alertname="TygelRuleErroring"']
  # A revoked agent's small drifts are no news. Other findings, such as a failed control, still are.
  - source_matchers: ['alertname="TygelAutonomyRevoked"', 'agent=~".+"']
    target_matchers: ['alertname="TygelFinding"', 'kind=~"drift|limit"', 'severity="warning"']
    equal: [agent, environment]

receivers:
  - name: pages
  - name: notices
  - name: watchdog
