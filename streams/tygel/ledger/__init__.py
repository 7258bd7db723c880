"""The append-only, chained record of every decision, and the only way to make one."""
