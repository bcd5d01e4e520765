"""Shared by fenced requests, which carry an account generation and an idempotency key."""

from typing import Any

from afterword.common.codec import rest_codec
from afterword.common.store import Document

STALE_GENERATION_MESSAGE = "account generation mismatch"


def encode_request_content(request: Any) -> Document:
    """The content that a retry must repeat. It excludes the owner's credential and the order of the update mask."""
    content = rest_codec.encode(request) | {"owner": None}
    if content.get("update_mask"):
        content["update_mask"] = sorted(request.update_mask.paths)
    return content
