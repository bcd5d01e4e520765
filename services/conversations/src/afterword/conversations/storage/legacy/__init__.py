"""Readers of the collections and formats that Omi's backend writes."""
