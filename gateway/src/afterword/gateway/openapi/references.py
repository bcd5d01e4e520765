"""Follows `$ref` within an OpenAPI document."""

from typing import Any


def resolve_reference(document: dict[str, Any], node: dict[str, Any]) -> dict[str, Any]:
    """`node` itself, or the component of `document` that its `$ref` names."""
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = document["components"][section][name]
    return node
