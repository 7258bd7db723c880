run_timeout: 30
# policy:1: `run_timeout`: should be a length of time with its unit
