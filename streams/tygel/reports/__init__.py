"""Answers to questions about the store and the ledger, shared by the API, the console and the commands."""
