"""Builds a conversation's title, overview, category and decisions."""
