"""Looks at the store, applies the rules, and puts what they find on the ledger."""
