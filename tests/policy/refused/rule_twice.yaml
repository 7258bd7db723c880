rules:
  - {name: hijacked}
  - {name: hijacked}
# policy:3: two rules are named `hijacked`
