rules:
  - {name: a, kind: blocker, when: {type: injection, result: success}}
# no such event has the result `success`; did you mean `succeeded`?
