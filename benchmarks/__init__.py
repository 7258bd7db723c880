"""Benchmarks. `make bench` runs them all, and `make bench ONLY=replay` one."""
