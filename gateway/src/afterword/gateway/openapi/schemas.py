"""Traverses the JSON schemas of the OpenAPI document."""

from collections.abc import Iterator
from typing import Any

from afterword.gateway.openapi import get_openapi_document, resolve_schema
from afterword.gateway.openapi.default_limits import iterate_alternatives

type Schema = dict[str, Any]


def get_named_schema(name: str) -> Schema:
    """`name` includes the area, as in `developer.DeveloperMemory`."""
    schema: Schema = get_openapi_document()["components"]["schemas"][name]
    return schema


def resolve_nullable(schema: Schema) -> Schema:
    """`schema` resolved; or, for a union, its first alternative, which the contract lists before null."""
    return resolve_schema(schema.get("anyOf", [schema])[0])


def list_variants(reference: Schema) -> list[Schema]:
    """The resolved schema and, recursively, each alternative of its unions."""
    schema = resolve_schema(reference)
    variants = [schema]
    for alternative in iterate_alternatives(schema):
        variants += list_variants(alternative)
    return variants


def collect_properties(schema: Schema) -> Iterator[tuple[str, Schema]]:
    """Yield the name and schema of each property of any variant of `schema`, or of its items if it is an array."""
    for variant in list_variants(schema):
        yield from variant.get("properties", {}).items()
        if "items" in variant:
            yield from collect_properties(variant["items"])


def collect_referenced_schemas(root: Schema) -> dict[str, Schema]:
    """The named schemas that `root` references, directly or not."""
    schema_by_name: dict[str, Schema] = {}
    pending_nodes: list[Any] = [root]
    while pending_nodes:
        node = pending_nodes.pop()
        if isinstance(node, list):
            pending_nodes += node
        elif isinstance(node, dict):
            pending_nodes += node.values()
            reference = node.get("$ref")
            name = reference.rpartition("/")[2] if isinstance(reference, str) else None
            if name and name not in schema_by_name:
                schema_by_name[name] = get_named_schema(name)
                pending_nodes.append(schema_by_name[name])
    return schema_by_name
