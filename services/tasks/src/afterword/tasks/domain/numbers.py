"""Removes non-finite numbers from stored rows, since JSON responses cannot represent them."""

import math
from typing import Any


def drop_non_finite(value: Any) -> Any:
    """Return a copy of a document with None in place of each NaN and infinity, at any depth."""
    if isinstance(value, dict):
        return {key: drop_non_finite(member) for key, member in value.items()}
    if isinstance(value, list):
        return [drop_non_finite(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
