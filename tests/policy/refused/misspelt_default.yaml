rules:
  - {name: hijaked, enabled: false}
# did you mean `hijacked`?
