"""Hosting the parts in a process."""
