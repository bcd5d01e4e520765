"""Extracts memories: proposes statements, scores them and selects the lasting ones."""
