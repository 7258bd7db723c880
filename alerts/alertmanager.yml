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
    # A cap can stand for days. Were agents grouped, a second one's page would vanish into the first one's incident.
    - matchers: ['severity="critical"']
      receiver: pages
      group_by: [alertname, rule, agent, environment, team]
      group_wait: 5s
      group_interval: 30s
      repeat_interval: 4h
      routes:
        # Agents go silent together, when what they share has failed.
        - matchers: ['kind="blindness"']
          group_by: [alertname, rule, environment, team]

# A cause silences its symptoms, which wait longer in rules.yml for that reason. Nothing silences a revocation.
inhibit_rules:
  - source_matchers: ['alertname="TygelDown"']
    target_matchers: ['component="tygel"', 'alertname!="TygelDown"']
  - source_matchers: ['alertname="TygelStoreFailing"']
    target_matchers: ['alertname=~"TygelNoJudge|TygelJudgeStalled|TygelIntakeBehind|TygelNoEvents"']
  - source_matchers: ['alertname="TygelNoJudge"']
    target_matchers: ['alertname=~"TygelJudgeStalled|TygelHookFailing"']
  - source_matchers: ['alertname="TygelIntakeBehind"']
    target_matchers: ['alertname=~"TygelJudgeStalled|TygelNoEvents|TygelUnattributedEvents"']
  # Tygel tells of these two itself. Prometheus's alerts are for when that does not get through.
  - source_matchers: ['rule="intake-behind"']
    target_matchers: ['alertname="TygelIntakeBehind"']
  - source_matchers: ['rule="rule-erroring"']
    target_matchers: ['alertname="TygelRuleErroring"']
  # An outage moves every agent's rates. Those that are still up when it is over are told then.
  - source_matchers: ['kind="outage"', 'severity="critical"', 'environment=~".+"']
    target_matchers: ['alertname="TygelFinding"', 'kind=~"drift|limit|canary"', 'severity="warning"']
    equal: [environment]
  # A revoked agent's small drifts are no news. Other findings, such as a failed control, still are.
  - source_matchers: ['alertname="TygelAutonomyRevoked"', 'agent=~".+"']
    target_matchers: ['alertname="TygelFinding"', 'kind=~"drift|limit|canary"', 'severity="warning"']
    equal: [agent, environment]

receivers:
  - name: pages
  - name: notices
  - name: watchdog
