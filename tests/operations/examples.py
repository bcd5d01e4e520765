"""Builds an example value for any schema of the OpenAPI document, with a given phrase in every free-text field."""

import uuid
from datetime import UTC, datetime, timedelta

from afterword.gateway.openapi import resolve_schema


def build_example(schema, name, phrase, fixed_values, *, full):
    """Return a value for the field `name` that satisfies `schema`.

    `fixed_values` has the values of constrained fields, such as ids. Optional fields are included only if `full`.
    """
    if name in fixed_values:
        return fixed_values[name]
    schema = resolve_schema(schema)

    def build_child(child_schema, child_name=name):
        return build_example(child_schema, child_name, phrase, fixed_values, full=full)

    if alternatives := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return build_child(alternatives[0])
    if "const" in schema or "enum" in schema:
        return schema.get("const") or schema["enum"][0]
    types = schema.get("type", "object")
    match types if isinstance(types, str) else types[0]:
        case "object":
            fields = schema.get("properties", {})
            if full and not fields:
                return {phrase: phrase}
            required = schema.get("required", []) + [key for key, field in fields.items() if "const" in field]
            return {key: build_child(field, key) for key, field in fields.items() if full or key in required}
        case "array":
            return [build_child(schema.get("items", {})) for _ in range(schema.get("minItems") or 1)]
        case "string":
            return _build_string(schema, name, phrase, full)
        case "boolean":
            return schema.get("default", True)
        case "integer" | "number":
            return schema.get("default", schema.get("minimum", 1))
    return None


def _build_string(schema, name, phrase, full):
    if schema.get("format") == "date-time":
        return (datetime.now(UTC) + timedelta(minutes=30 if "expires" in name else 0)).isoformat()
    if "pattern" in schema or name.endswith(("_id", "_ids")) or name == "id":
        return uuid.uuid4().hex + (uuid.uuid4().hex if "{64}" in schema.get("pattern", "") else "")
    if not full and schema.get("default"):
        return schema["default"]
    return phrase[: schema.get("maxLength")]
