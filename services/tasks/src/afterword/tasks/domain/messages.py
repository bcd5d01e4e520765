"""Treats protobuf messages as immutable values. Caches share them between requests, so a change makes a copy."""

from typing import Any

from google.protobuf.message import Message


def replace_fields[M: Message](message: M, /, **fields: Any) -> M:
    """Return a copy of `message` with `fields` replaced. A value of None clears the field."""
    copy = type(message)()
    copy.CopyFrom(message)
    for name in fields:
        copy.ClearField(name)
    copy.MergeFrom(type(message)(**fields))
    return copy


def get_present_fields(message: Message) -> dict[str, Any]:
    """Return the fields that are set, by name, for copying to a message that uses the same names."""
    return {field.name: value for field, value in message.ListFields()}
