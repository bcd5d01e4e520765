"""Use cases. They own every transaction."""
