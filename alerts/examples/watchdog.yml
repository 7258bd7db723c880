# Takes the place of the receiver `watchdog` in alertmanager.yml.
# The address is a heartbeat monitor's, on other machines than these. Have it page after 5 minutes without a call.
- name: watchdog
  webhook_configs:
    - url: https://heartbeats.example.com/tygel
      send_resolved: false
