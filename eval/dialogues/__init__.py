"""Scores extraction on human dialogue. eval/README.md describes the files and the measures."""
