"""Calls to the other services and to outside providers."""
