"""Readers of the layouts that Omi wrote."""
