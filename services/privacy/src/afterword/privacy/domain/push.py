"""Encodes a push as an FCM HTTP v1 message, in the form that Omi's apps expect."""

from datetime import datetime
from typing import Any

from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.common.clock import to_datetime

MAX_TEXT_BYTES = 1000
"""FCM rejects a message above 4,096 bytes. Free text is truncated to fit; ids never are."""
FREE_TEXT_KEYS = ("description",)
MAX_COLLAPSE_KEY_BYTES = 64
MAX_TTL_SECONDS = 28 * 86400


def build_fcm_message(push: Push, now: datetime) -> dict[str, Any]:
    """The message without its `token`. A push with no title wakes the app in the background; a nudge has a TTL."""
    data = {name: _truncate_text(value) if name in FREE_TEXT_KEYS else value for name, value in push.data.items()}
    message: dict[str, Any] = {"data": data}
    android = {"priority": "high"}
    if push.title:
        message["notification"] = {"title": _truncate_text(push.title), "body": _truncate_text(push.body)}
        apns_headers = {"apns-push-type": "alert", "apns-priority": "10"}
        aps = {}
    else:
        apns_headers = {"apns-push-type": "background", "apns-priority": "5"}
        aps = {"content-available": 1}
    if push.collapse_key:
        collapse_key = _truncate_text(push.collapse_key, MAX_COLLAPSE_KEY_BYTES)
        android["collapse_key"] = collapse_key
        apns_headers["apns-collapse-id"] = collapse_key
    if push.nudge.HasField("expires_at"):
        remaining_seconds = int((to_datetime(push.nudge.expires_at) - now).total_seconds())
        android["ttl"] = f"{min(max(0, remaining_seconds), MAX_TTL_SECONDS)}s"
        apns_headers["apns-expiration"] = str(push.nudge.expires_at.seconds)
    return message | {"android": android, "apns": {"headers": apns_headers, "payload": {"aps": aps}}}


def _truncate_text(text: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    return text.encode()[:max_bytes].decode(errors="ignore")
