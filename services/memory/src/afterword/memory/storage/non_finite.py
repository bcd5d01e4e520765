"""NaN and infinity, which Firestore and Python's `json` accept and the released schemas do not."""

import json
import math
from typing import Any

import msgspec

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.errors import MalformedValueError


def drop_non_finite(value: Any) -> Any:
    """Return a copy of a stored value without the keys and list elements that hold NaN or an infinity."""
    if isinstance(value, dict):
        return {key: drop_non_finite(element) for key, element in value.items() if not _is_non_finite(element)}
    if isinstance(value, list):
        return [drop_non_finite(element) for element in value if not _is_non_finite(element)]
    return value


def decode_json(text: str | bytes) -> Any:
    """Decode JSON, accepting and dropping `NaN` and `Infinity`. Raises MalformedValueError."""
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return drop_non_finite(json.loads(text))
    except ValueError, RecursionError:
        raise MalformedValueError("is not valid JSON") from None


def clear_non_finite_confidences(item: Item) -> None:
    if not math.isfinite(item.confidence):
        item.ClearField("confidence")
    for evidence in item.memory.evidence:
        if not math.isfinite(evidence.capture_confidence):
            evidence.ClearField("capture_confidence")


def _is_non_finite(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
