"""Reads and deletes the rows that Omi's backend wrote."""
