"""The policy file: who is granted what, which rules watch them, and who is told."""
