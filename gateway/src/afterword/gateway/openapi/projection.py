"""Projects a message onto a response schema, for the surfaces that expose fewer fields than the apps do."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from afterword.common.codec import rest_codec
from afterword.common.errors import StartupError
from afterword.gateway.openapi.schemas import Schema, get_named_schema, resolve_nullable


class Projection:
    """Create it at module level, so that a misspelt schema or property name fails at start-up."""

    def __init__(self, schema_name: str, *computed_names: str) -> None:
        """`computed_names` are the properties whose values the caller of `render_message` supplies."""
        schema = get_named_schema(schema_name)
        if unknown := set(computed_names).difference(schema["properties"]):
            raise StartupError(f"schema {schema_name} has no properties {sorted(unknown)}")
        self._computed_names = computed_names
        self._project_value = _compile_projector(schema)

    def render_message(self, message: Message, *computed_values: Any) -> dict[str, Any]:
        """Exactly the schema's properties, at every depth. One that `message` lacks takes its default, or null."""
        values = rest_codec.encode(message)
        values.update(zip(self._computed_names, computed_values, strict=True))
        projected: dict[str, Any] = self._project_value(values)
        return projected


def _compile_projector(reference: Schema) -> Callable[[Any], Any]:
    """A function that projects a JSON value onto the schema, and returns a null or empty value unchanged."""
    schema = resolve_nullable(reference)
    if "items" in schema:
        project_item = _compile_projector(schema["items"])
        return lambda items: items and [project_item(item) for item in items]
    if "properties" not in schema:
        return lambda value: value
    properties = [
        (name, _compile_projector(property_schema), property_schema.get("default"))
        for name, property_schema in schema["properties"].items()
    ]
    return lambda value: value and {name: project(value.get(name, default)) for name, project, default in properties}
