"""Rewrites a schema so that validation stops at the first error.

The validator collects every error under a failed `anyOf` or `oneOf`, which costs about 3 KB for each invalid value.
"""

from typing import Any

NULL_SCHEMA = {"type": "null"}


def build_fail_fast_schema(node: Any) -> Any:
    """A copy of the schema `node` that accepts the same values. A failed union gives a single `not` error."""
    if isinstance(node, list):
        return [build_fail_fast_schema(member) for member in node]
    if not isinstance(node, dict):
        return node
    schema = {key: build_fail_fast_schema(member) for key, member in node.items()}
    for keyword in ("anyOf", "oneOf"):
        if isinstance(schema.get(keyword), list):
            replacement = _rewrite_union(keyword, schema.pop(keyword))
            schema["allOf"] = [*schema.get("allOf", []), replacement]
    return schema


def _rewrite_union(keyword: str, alternatives: list[Any]) -> dict[str, Any]:
    is_nullable = keyword == "anyOf" and alternatives[1:] == [NULL_SCHEMA]
    if is_nullable:
        return {"if": NULL_SCHEMA, "else": alternatives[0]}
    return {"not": {"not": {keyword: alternatives}}}
