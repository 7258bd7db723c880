"""Tygel watches AI agents in production and revokes their autonomy when the evidence says so."""
