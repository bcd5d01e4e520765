"""Adds a limit to every request body, string and array for which the contract states none."""

from collections.abc import Iterator
from typing import Any

from afterword.gateway.openapi.references import resolve_reference

DEFAULT_BODY_LIMITS = {"x-max-bytes": 2 * 2**20, "x-max-values": 25_000}
DEFAULT_MAX_LENGTH = 2048
DEFAULT_MAX_ITEMS = 1000
MAX_LENGTH_BY_NAME = {
    **dict.fromkeys(["content", "value"], 1_000_000),
    **dict.fromkeys(["text", "description", "old_description", "snippet", "metadata", "existing_memories"], 100_000),
    **dict.fromkeys(["query", "title", "headline", "success_criteria", "reason", "reason_details"], 10_000),
    **dict.fromkeys(["token", "cursor", "source_url"], 8192),
    "fcm_token": 4096,
}
"""By the name of a parameter or property. The strings in an array take the array's name."""
MAX_ITEMS_BY_NAME = {"segment_ids": 20_000, "requests": 5000, "provenance": 200, "evidence_refs": 200, "scopes": 100}
COMBINATORS = ("anyOf", "oneOf", "allOf")


def add_default_limits(document: dict[str, Any]) -> None:
    """Edit `document` in place. A body marked `x-streamed` is skipped: the service that receives it limits it."""
    for operations in document["paths"].values():
        for operation in operations.values():
            for reference in operation.get("parameters", []):
                parameter = resolve_reference(document, reference)
                _limit_schema(document, parameter["schema"], parameter["name"])
            body = operation.get("requestBody")
            if body and not body.get("x-streamed"):
                body.update(DEFAULT_BODY_LIMITS | body)
                _limit_schema(document, body["content"]["application/json"]["schema"], "")


def iterate_alternatives(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The direct subschemas of `schema` that describe the same value as it does."""
    for combinator in COMBINATORS:
        yield from schema.get(combinator, [])


def _limit_schema(document: dict[str, Any], reference: dict[str, Any], name: str) -> None:
    schema = resolve_reference(document, reference)
    declared_type = schema.get("type", [])
    types = [declared_type] if isinstance(declared_type, str) else declared_type
    if "string" in types and not schema.keys() & {"enum", "const"}:
        schema.setdefault("maxLength", MAX_LENGTH_BY_NAME.get(name, DEFAULT_MAX_LENGTH))
    if "array" in types:
        schema.setdefault("maxItems", MAX_ITEMS_BY_NAME.get(name, DEFAULT_MAX_ITEMS))
        _limit_schema(document, schema.get("items", {}), name)
    for alternative in iterate_alternatives(schema):
        _limit_schema(document, alternative, name)
    for property_name, property_schema in schema.get("properties", {}).items():
        _limit_schema(document, property_schema, property_name)
