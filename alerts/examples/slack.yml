# Takes the place of the receiver `notices` in alertmanager.yml; add the same block to `pages` to see those too.
# The file holds an incoming webhook's address.
- name: notices
  slack_configs:
    - api_url_file: /run/secrets/slack_webhook_url
      send_resolved: true
      color: '{{ if eq .Status "resolved" }}good{{ else if eq .CommonLabels.severity "critical" }}danger{{ else }}warning{{ end }}'
      title: '{{ template "tygel.slack.title" . }}'
      title_link: '{{ template "tygel.link" . }}'
      fallback: '{{ template "tygel.slack.title" . }}'
      text: '{{ template "tygel.slack.text" . }}'
