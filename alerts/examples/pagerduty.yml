# Takes the place of the receiver `pages` in alertmanager.yml. The file holds an Events API v2 integration key.
- name: pages
  pagerduty_configs:
    - routing_key_file: /run/secrets/pagerduty_routing_key
      description: '{{ template "tygel.title" . }}'
      severity: critical
      class: '{{ .GroupLabels.alertname }}'
      component: '{{ .CommonLabels.agent }}'
      group: '{{ .GroupLabels.team }}'
      client: Tygel
      client_url: '{{ template "tygel.link" . }}'
      details:
        firing: '{{ template "tygel.text" . }}'
