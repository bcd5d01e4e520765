"""Deterministic ids. Stored rows are keyed by them, so the output of these functions must never change."""

import hashlib
import json
from datetime import datetime
from typing import Any

_PART_SEPARATOR = "\x1f"
_DIGEST_LENGTH = 32


def compute_hashed_id(prefix: str, *parts: object) -> str:
    """Return `{prefix}_{digest}`, where the digest is an unkeyed hash of `str(part)` for each of `parts`."""
    joined_parts = _PART_SEPARATOR.join(map(str, parts))
    digest = hashlib.sha256(joined_parts.encode()).hexdigest()
    return f"{prefix}_{digest[:_DIGEST_LENGTH]}"


def encode_canonical_json(value: Any) -> str:
    """Serialize `value` for hashing: sorted keys, no whitespace, and datetimes in ISO 8601."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=datetime.isoformat)
