"""Breaks a cluster in every way that it should survive, while simulated events flow through real Kafka."""
