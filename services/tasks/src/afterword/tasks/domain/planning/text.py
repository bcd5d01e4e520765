"""Formatting of user-visible text."""


def truncate_text(text: str, max_length: int) -> str:
    """Strip `text`, and end it with an ellipsis if it must be cut to `max_length` characters."""
    text = text.strip()
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def format_count(count: float, noun: str) -> str:
    return f"{count:g} {noun}" if count == 1 else f"{count:g} {noun}s"
