hooks:
  - {name: a, url: "http://127.0.0.1/hunter2" x}
# policy:2: not valid YAML
