"""Tells others of decisions. The ledger is the outbox: what is on it is delivered, whatever happens in between."""
