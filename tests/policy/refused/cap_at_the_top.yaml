rules:
  - {name: hijacked, revoke_to: bounded_autonomy}
# would cap nothing
