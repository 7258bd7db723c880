"""What an agent may do: levels, scopes, triggers, and the standing state that the ledger adds up to."""
