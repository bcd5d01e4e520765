"""Readers and writers of the layouts that Omi's backend stored."""
