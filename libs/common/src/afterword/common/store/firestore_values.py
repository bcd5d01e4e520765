"""Python values to Firestore's raw protobuf values and back."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import msgspec

from afterword.common.clock import to_datetime
from afterword.common.store.documents import Document

# Free-form JSON may hold what Firestore rejects: an array in an array, a reserved or empty key, deep nesting.
# Such a value is stored as a map with this one key, holding it as MessagePack.
PACKED_KEY = "$packed"
MAX_DEPTH = 16
_UNSUPPORTED_KEY = re.compile(r"__.*__|\$packed|.{300,}|", re.DOTALL)


def encode_value(value: Any, target: Any, depth: int = 0, in_array: bool = False) -> None:
    """Write `value` into the Firestore Value message `target`."""
    if isinstance(value, str):
        target.string_value = value
    elif value is None:
        target.null_value = 0
    elif isinstance(value, bool):
        target.boolean_value = value
    elif isinstance(value, int):
        target.integer_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, datetime):
        target.timestamp_value.FromDatetime(value)
    elif isinstance(value, bytes):
        target.bytes_value = value
    else:
        _encode_container(value, target, depth, in_array)


def _encode_container(value: Any, target: Any, depth: int, in_array: bool) -> None:
    is_unsupported = any(map(_UNSUPPORTED_KEY.fullmatch, value)) if isinstance(value, dict) else in_array
    if is_unsupported or depth >= MAX_DEPTH:
        target.map_value.fields[PACKED_KEY].bytes_value = msgspec.msgpack.encode(value)
    elif isinstance(value, dict):
        target.map_value.SetInParent()
        for name, member in value.items():
            encode_value(member, target.map_value.fields[name], depth + 1)
    else:
        target.array_value.SetInParent()
        for member in value:
            encode_value(member, target.array_value.values.add(), depth + 1, in_array=True)


def decode_fields(fields: Mapping[str, Any]) -> Document:
    return {name: _decode_value(fields[name]) for name in fields}


def _decode_value(value: Any) -> Any:
    value_type = value.WhichOneof("value_type")
    convert = _CONVERTERS.get(value_type)
    return convert(getattr(value, value_type)) if convert else getattr(value, value_type)


def _decode_map(value: Any) -> Any:
    fields = value.fields
    return msgspec.msgpack.decode(fields[PACKED_KEY].bytes_value) if PACKED_KEY in fields else decode_fields(fields)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "null_value": lambda _: None,
    "timestamp_value": to_datetime,
    "array_value": lambda array: [_decode_value(member) for member in array.values],
    "map_value": _decode_map,
    "geo_point_value": lambda point: {"latitude": point.latitude, "longitude": point.longitude},
}
