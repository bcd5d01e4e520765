"""Parses and validates a request. Counts and lengths are checked first, so that an oversized request fails quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import protovalidate
from buf.validate import validate_pb2
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from afterword.common.errors import InvalidArgumentError, TooLargeError

DEFAULT_MAX_ITEMS = 20_000
"""For a repeated or map field whose proto states no `max_items` or `max_pairs`."""
DEFAULT_MAX_CHARACTERS = 1_000_000
"""For a string field whose proto states no `max_len` or `max_bytes`."""
MAX_REQUEST_VALUES = 500_000
MAX_REPORTED_VIOLATIONS = 10
SMALL_REQUEST_BYTES = 16_384
"""A request of at most this size cannot exceed a default limit, and is cheap to validate in full."""

type Location = tuple[str, ...]


def parse_request(deserialize: Callable[[bytes], Message], payload: bytes) -> Message:
    """Deserialize and validate `payload`.

    Raises InvalidArgumentError if it is malformed or violates a constraint, and TooLargeError if it has more than
    `MAX_REQUEST_VALUES` values.
    """
    try:
        request = deserialize(payload)
    except DecodeError:
        raise InvalidArgumentError("The request is not a valid protobuf message of this RPC's input type") from None
    is_large = len(payload) > SMALL_REQUEST_BYTES
    if is_large:
        _SizeCheck().check_message(request, ())
    if violations := protovalidate.collect_violations(request, fail_fast=is_large):
        raise InvalidArgumentError.from_problems(
            [_describe_violation(violation.proto) for violation in violations[:MAX_REPORTED_VIOLATIONS]]
        )
    return request


def _describe_violation(violation: Any) -> dict[str, Any]:
    location = [element.field_name for element in violation.field.elements] if violation.field else []
    return {"loc": location or ["request"], "msg": violation.message, "type": violation.rule_id}


@dataclass(frozen=True, slots=True)
class _FieldLimits:
    max_items: int
    max_characters: int
    is_map: bool


@cache
def _get_field_limits(field: FieldDescriptor) -> _FieldLimits:
    options: Any = field.GetOptions()
    rules = options.Extensions[validate_pb2.field]
    string_rules = (rules.string, rules.repeated.items.string, rules.map.values.string)
    return _FieldLimits(
        max_items=rules.repeated.max_items or rules.map.max_pairs or DEFAULT_MAX_ITEMS,
        max_characters=max(string.max_len or string.max_bytes for string in string_rules) or DEFAULT_MAX_CHARACTERS,
        is_map=field.message_type is not None and field.message_type.GetOptions().map_entry,
    )


class _SizeCheck:
    """One pass over a request, which stops at the first exceeded limit."""

    def __init__(self) -> None:
        self._value_count = 0

    def check_message(self, message: Message, location: Location) -> None:
        for field, value in message.ListFields():
            limits = _get_field_limits(field)
            if not field.is_repeated:
                self._check_value(value, limits, location, field.name)
                continue
            if len(value) > limits.max_items:
                raise _build_limit_error((*location, field.name), limits.max_items, "items")
            for element in [*value.keys(), *value.values()] if limits.is_map else value:
                self._check_value(element, limits, location, field.name)

    def _check_value(self, value: Any, limits: _FieldLimits, location: Location, field_name: str) -> None:
        self._value_count += 1
        if self._value_count > MAX_REQUEST_VALUES:
            raise TooLargeError(f"The request exceeds the limit of {MAX_REQUEST_VALUES} values")
        if isinstance(value, str):
            if len(value) > limits.max_characters:
                raise _build_limit_error((*location, field_name), limits.max_characters, "characters")
        elif isinstance(value, Message):
            self.check_message(value, (*location, field_name))


def _build_limit_error(location: Location, limit: int, unit: str) -> InvalidArgumentError:
    return InvalidArgumentError.from_problems(
        [{"loc": list(location), "msg": f"must have at most {limit} {unit}", "type": "too_long"}]
    )
