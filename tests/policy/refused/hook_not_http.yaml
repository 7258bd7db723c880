hooks:
  - {name: a, url: "file:///hunter2", secret_env: A}
# policy:2: `url`: should be an http:// or https:// address
