"""Builds paths from untrusted ids."""

import hashlib
import re

_UNSAFE_ID = re.compile(r"[/\x00-\x1f]|^(?:%|\.{0,2}$|__.*__$)")
MAX_ID_BYTES = 1500


def escape_path_segment(identifier: str) -> str:
    """The id itself if Firestore allows it, or else a digest that no allowed id can equal."""
    if _UNSAFE_ID.search(identifier) or len(identifier.encode()) > MAX_ID_BYTES:
        return "%" + hashlib.sha256(identifier.encode()).hexdigest()
    return identifier


def build_path(*segments: str) -> str:
    """A document or blob path. Each segment is escaped, so no id can traverse to another path."""
    return "/".join(map(escape_path_segment, segments))
