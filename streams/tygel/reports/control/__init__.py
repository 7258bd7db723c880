"""Reports on the control chain: one run's story, declared against enforced, obedience, and human control."""
