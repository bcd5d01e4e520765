"""Repositories and caches. None of them opens a transaction."""
