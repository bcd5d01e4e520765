"""Identifies the caller of a request, and limits each caller's request rate and failed attempts."""
