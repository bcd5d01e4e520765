"""Extracts tasks: parse utterances, propose, track across turns, score, decide."""
