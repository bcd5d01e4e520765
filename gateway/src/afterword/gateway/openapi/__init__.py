"""The API as one OpenAPI document, which drives request parsing, authentication and the browsable docs.

`released/` is Omi's contract, unchanged. Each file in `additions/` is merged over the released file that its
name begins with: objects merge key by key, parameters merge by name, other lists are extended, and anything else is
replaced. `default_limits.py` then adds a size limit wherever there is none.
"""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import yaml

from afterword.gateway.openapi.default_limits import add_default_limits
from afterword.gateway.openapi.references import resolve_reference

PACKAGE_DIRECTORY = Path(__file__).parent
PREFIXED_SECTIONS = ("schemas", "responses", "parameters")
"""Components whose names get their area as a prefix, because areas use the same names for different shapes."""


@cache
def get_openapi_document() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    components: dict[str, dict[str, Any]] = {}
    for released_path in sorted(PACKAGE_DIRECTORY.glob("released/*.openapi.json")):
        area = released_path.name.partition(".")[0]
        area_document = _load_area_document(area, released_path)
        for section, members in area_document["components"].items():
            prefix = "" if section == "securitySchemes" else f"{area}."
            components.setdefault(section, {}).update({prefix + name: member for name, member in members.items()})
        for path, operations in area_document["paths"].items():
            for method, operation in operations.items():
                tagged_operation = {"security": area_document.get("security", []), **operation, "tags": [area]}
                paths.setdefault(path, {}).setdefault(method, tagged_operation)
    info = {"title": "Afterword", "version": version("afterword")}
    document = {"openapi": "3.1.0", "info": info, "paths": paths, "components": components}
    add_default_limits(document)
    return document


def resolve_schema(node: dict[str, Any]) -> dict[str, Any]:
    """`node` itself, or the component that its `$ref` names."""
    return resolve_reference(get_openapi_document(), node)


def _load_area_document(area: str, released_path: Path) -> Any:
    """The released document with its additions merged in, and with `area` as the prefix of each `$ref`."""
    document = msgspec.json.decode(released_path.read_bytes())
    for addition_path in sorted(PACKAGE_DIRECTORY.glob(f"additions/{area}*.yaml")):
        document = _merge_nodes(document, yaml.load(addition_path.read_bytes(), yaml.CSafeLoader))
    content = msgspec.json.encode(document)
    for section in PREFIXED_SECTIONS:
        content = content.replace(f'"#/components/{section}/'.encode(), f'"#/components/{section}/{area}.'.encode())
    return msgspec.json.decode(content)


def _merge_nodes(base: Any, addition: Any) -> Any:
    if isinstance(base, dict) and isinstance(addition, dict):
        return base | {
            key: (_merge_parameters if key == "parameters" else _merge_nodes)(base.get(key), value)
            for key, value in addition.items()
        }
    if isinstance(base, list) and isinstance(addition, list):
        return base + addition
    return addition


def _merge_parameters(base: Any, addition: Any) -> Any:
    if not isinstance(base, list):
        return _merge_nodes(base, addition)
    base_by_name, addition_by_name = (
        {parameter.get("name") or parameter["$ref"]: parameter for parameter in parameters}
        for parameters in (base, addition)
    )
    return list(_merge_nodes(base_by_name, addition_by_name).values())
