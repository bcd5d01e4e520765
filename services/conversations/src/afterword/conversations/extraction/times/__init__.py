"""Parses and resolves spoken time expressions."""

from afterword.conversations.extraction.times.parser import AMBIGUOUS_PARTICLES, length_at, split_time, time_words

__all__ = ["AMBIGUOUS_PARTICLES", "length_at", "split_time", "time_words"]
