"""Repositories, the unit of work and the per-account caches. Nothing here opens a transaction."""
