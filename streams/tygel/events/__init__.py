"""What agents report: the event types and the one validator that every source goes through."""
