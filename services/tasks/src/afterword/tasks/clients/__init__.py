"""Calls to other services and to the language model."""
