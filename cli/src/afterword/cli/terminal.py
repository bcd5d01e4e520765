"""Prints user-supplied text safely on a terminal."""


def sanitize_text(text: str) -> str:
    """Replace control characters with spaces, so that `text` cannot inject terminal escape sequences."""
    return "".join(character if character.isprintable() else " " for character in text)
