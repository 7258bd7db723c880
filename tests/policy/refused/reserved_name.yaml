rules:
  - {name: manual, kind: blocker, when: {type: incident}}
# policy:2: rule `manual`: that name is kept
