"""Turns the items extracted from a conversation into Candidates and tasks. Start at `reconciliation`."""
