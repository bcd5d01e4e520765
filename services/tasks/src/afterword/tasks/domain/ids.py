"""The id syntax and the normal form of descriptions. Omi's stored ids depend on both, so they cannot change."""

import re

_STABLE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")


def normalize_description(text: str) -> str:
    """Return `text` in its form for comparison, without the marker that desktop builds add to screen captures."""
    return text.strip().removeprefix("[screen] ").removesuffix(" [screen]").strip().lower()


def is_stable_id(text: str) -> bool:
    """Whether released clients can decode `text` as an id."""
    return _STABLE_ID.fullmatch(text) is not None
