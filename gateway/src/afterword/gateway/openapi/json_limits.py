"""Size limits on a JSON body: a count of its values before it is parsed, and field limits before it is validated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from afterword.gateway.openapi.default_limits import DEFAULT_MAX_LENGTH
from afterword.gateway.openapi.problems import build_validation_error
from afterword.gateway.openapi.schemas import Schema, list_variants

MAX_DEPTH = 24
MAX_OBJECT_KEYS = 1000
MAX_KEY_LENGTH = 1024
MAX_UNDECLARED_LENGTH = 4_000_000
MAX_UNDECLARED_ITEMS = 20_000


class ValueCounter:
    """Counts the values of a JSON text chunk by chunk, without parsing it. An empty array or object counts twice."""

    def __init__(self) -> None:
        self._separator_count = 0
        self._quote_count = 0
        self._has_pending_escape = False

    @property
    def count(self) -> int:
        # A value has at most four quotes with its key. More occur only in malformed text, which must be limited too.
        return max(1 + self._separator_count, self._quote_count // 4)

    def feed_chunk(self, chunk: bytes) -> None:
        if not chunk:
            return
        text = (chunk[1:] if self._has_pending_escape else chunk).replace(b"\\\\", b"")
        self._has_pending_escape = text.endswith(b"\\")
        parts = text.replace(b'\\"', b"").split(b'"')
        outside_strings = b"".join(parts[self._quote_count % 2 :: 2])
        self._quote_count += len(parts) - 1
        self._separator_count += sum(map(outside_strings.count, (b",", b"[", b"{")))


@dataclass(frozen=True, slots=True)
class FieldLimits:
    """The limits on one JSON value. The defaults apply to a value that no schema describes."""

    max_length: int = MAX_UNDECLARED_LENGTH
    max_items: int = MAX_UNDECLARED_ITEMS
    items: FieldLimits | None = None
    properties: Mapping[str, FieldLimits] = field(default_factory=dict)


UNDECLARED_LIMITS = FieldLimits()


def compile_field_limits(*schemas: Schema) -> FieldLimits:
    """The limits of a value that may match any of `schemas`. Where they differ, the largest applies."""
    variants = [variant for schema in schemas for variant in list_variants(schema)]
    item_schemas = [variant["items"] for variant in variants if "items" in variant]
    property_schemas: dict[str, list[Schema]] = {}
    for variant in variants:
        for name, schema in variant.get("properties", {}).items():
            property_schemas.setdefault(name, []).append(schema)
    return FieldLimits(
        max_length=_find_max_limit(variants, "maxLength", DEFAULT_MAX_LENGTH),
        max_items=_find_max_limit(variants, "maxItems", MAX_UNDECLARED_ITEMS),
        items=compile_field_limits(*item_schemas) if item_schemas else None,
        properties={name: compile_field_limits(*members) for name, members in property_schemas.items()},
    )


def check_field_limits(value: Any, limits: FieldLimits, location: tuple[str | int, ...] = ("body",)) -> None:
    """Raises InvalidArgumentError for the first string, array or object in `value` that exceeds its limit."""
    if type(value) is str:
        if len(value) > limits.max_length:
            raise build_validation_error(location, f"must have at most {limits.max_length} characters", "maxLength")
    elif type(value) is list:
        _check_container(value, location, limits.max_items, "items")
        for index, item in enumerate(value):
            check_field_limits(item, limits.items or UNDECLARED_LIMITS, (*location, index))
    elif type(value) is dict:
        _check_container(value, location, MAX_OBJECT_KEYS, "properties")
        for key, member in value.items():
            if len(key) > MAX_KEY_LENGTH:
                raise build_validation_error(
                    location, f"keys must have at most {MAX_KEY_LENGTH} characters", "propertyNames"
                )
            check_field_limits(member, limits.properties.get(key, UNDECLARED_LIMITS), (*location, key))


def nullify_undeclared(value: Any, limits: FieldLimits | None) -> Any:
    """A copy of `value` with null in place of every value that no schema describes."""
    if limits is None:
        return None
    if type(value) is list:
        return [nullify_undeclared(item, limits.items) for item in value]
    if type(value) is dict:
        return {key: nullify_undeclared(member, limits.properties.get(key)) for key, member in value.items()}
    return value


def _check_container(container: list[Any] | dict[str, Any], location: tuple[Any, ...], limit: int, unit: str) -> None:
    if len(container) > limit:
        raise build_validation_error(location, f"must have at most {limit} {unit}", f"max{unit.title()}")
    if container and len(location) >= MAX_DEPTH:
        message = f"field {location[1]!r} exceeds the maximum nesting depth of {MAX_DEPTH}"
        raise build_validation_error(location[:1], message, "json_invalid")


def _find_max_limit(variants: list[Schema], keyword: str, default: int) -> int:
    return max((int(variant[keyword]) for variant in variants if keyword in variant), default=default)
