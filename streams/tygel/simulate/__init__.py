"""A seeded, simulated fleet."""
