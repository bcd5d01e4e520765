"""Parses a request's parameters and body, and validates them against their operation in the OpenAPI document."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from jsonschema_rs import Draft202012Validator, Validator
from pydantic import FiniteFloat, TypeAdapter, ValidationError
from starlette.datastructures import QueryParams

from afterword.common.clock import parse_time
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.openapi import get_openapi_document, resolve_schema
from afterword.gateway.openapi.fail_fast import build_fail_fast_schema
from afterword.gateway.openapi.json_limits import (
    FieldLimits,
    check_field_limits,
    compile_field_limits,
    nullify_undeclared,
)
from afterword.gateway.openapi.problems import (
    Problem,
    build_missing_problem,
    build_problem,
    build_validation_error,
    find_problems,
)
from afterword.gateway.openapi.schemas import Schema, collect_properties, collect_referenced_schemas, resolve_nullable

MAX_FULLY_DIAGNOSED_BYTES = 4096
"""A larger body gets only its first schema error, since collecting them all costs far more than parsing does."""
MAX_INT32 = 2**31 - 1
_INTEGER_ADAPTER = TypeAdapter(int)


def _parse_clamped_integer(text: str) -> int:
    """No collection has more than `MAX_INT32` rows, so clamping a limit or an offset does not change its meaning."""
    return max(-MAX_INT32, min(MAX_INT32, _INTEGER_ADAPTER.validate_python(text)))


_PARSER_BY_TYPE: dict[str, Callable[[str], Any]] = {
    "integer": _parse_clamped_integer,
    "number": TypeAdapter(FiniteFloat).validate_python,
    "boolean": TypeAdapter(bool).validate_python,
}


@dataclass(frozen=True, slots=True)
class _Parameter:
    name: str
    source: str
    """`path`, `query` or `header`."""
    is_required: bool
    is_repeated: bool
    """An array of strings, sent as one query parameter for each item."""
    default: Any
    parse_text: Callable[[str], Any]
    validator: Validator


class Operation:
    """One method of one path. Validators are compiled on first use, to keep start-up fast."""

    def __init__(self, method: str, path: str, *, requires_time_offset: bool = False) -> None:
        """Raises KeyError if the document has no such operation."""
        definition = get_openapi_document()["paths"][path][method.lower()]
        self._parameter_definitions = [resolve_schema(parameter) for parameter in definition.get("parameters", [])]
        self._body_definition = definition.get("requestBody", {})
        self._requires_time_offset = requires_time_offset
        self.method = method
        self.path = path
        self.name = f"{method} {path}"
        self.scheme: str | None = next((name for option in definition["security"] for name in option), None)
        self.scope: str | None = definition.get("x-scope")
        self.parameter_names: list[str] = [parameter["name"] for parameter in self._parameter_definitions]
        self.takes_body = "requestBody" in definition
        self.max_body_bytes: int = self._body_definition.get("x-max-bytes", 0)
        self.max_body_values: int = self._body_definition.get("x-max-values", 0)

    @cached_property
    def body_schema(self) -> Schema:
        """Empty if there is no body, or if it is a file that the gateway streams without parsing."""
        if not self.takes_body or self._body_definition.get("x-streamed"):
            return {}
        schema: Schema = self._body_definition["content"]["application/json"]["schema"]
        return schema

    @cached_property
    def body_property_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in collect_properties(self.body_schema))

    def parse_parameters(
        self, path: Mapping[str, str], query: QueryParams, headers: Mapping[str, str]
    ) -> dict[str, Any]:
        """The typed value or the default of every parameter, by name. Raises InvalidArgumentError."""
        texts_by_source: dict[str, Mapping[str, str]] = {"path": path, "query": query, "header": headers}
        values = {}
        problems = []
        for parameter in self._parameters:
            location = (parameter.source, parameter.name)
            text = texts_by_source[parameter.source].get(parameter.name)
            if text is None:
                values[parameter.name] = parameter.default
                if parameter.is_required:
                    problems.append(build_missing_problem(location))
                continue
            try:
                values[parameter.name] = (
                    query.getlist(parameter.name) if parameter.is_repeated else parameter.parse_text(text)
                )
            except ValidationError as error:
                first_error = error.errors()[0]
                problems.append(build_problem(location, first_error["msg"], first_error["type"]))
            else:
                problems += find_problems(parameter.validator, values[parameter.name], location)
        if problems:
            raise InvalidArgumentError.from_problems(problems)
        return values

    def parse_body(self, content: bytes | bytearray) -> Any:
        """The validated JSON body, or None if an optional one is absent. Raises InvalidArgumentError."""
        if not content or content.isspace():
            if self._body_definition.get("required"):
                raise InvalidArgumentError.from_problems([build_missing_problem(["body"])])
            return None
        body = parse_json(content)
        if isinstance(body, dict):
            for alias, name in self._property_name_by_alias.items():
                if alias in body and body.get(name) is None:
                    body[name] = body.pop(alias)
        check_field_limits(body, self._field_limits)
        if not self._body_validator.is_valid(body):
            raise InvalidArgumentError.from_problems(self._find_body_problems(body, len(content)))
        return body

    def select_declared_properties(self, body: Any, *, keep_nulls: bool) -> Any:
        """A copy of `body` without the keys that its schema does not declare. A free-form object is kept whole."""
        return _select_declared(body, self._field_limits, keep_nulls)

    def _find_body_problems(self, body: Any, byte_count: int) -> list[Problem]:
        if byte_count <= MAX_FULLY_DIAGNOSED_BYTES:
            return find_problems(self._body_validator, body, ["body"])
        # An error holds two copies of the invalid value, which may be the whole body.
        return find_problems(self._fail_fast_validator, nullify_undeclared(body, self._field_limits), ["body"])

    @cached_property
    def _parameters(self) -> list[_Parameter]:
        return [
            _Parameter(
                name=definition["name"],
                source=definition["in"],
                is_required=definition.get("required", False),
                is_repeated=definition["schema"].get("type") == "array",
                default=definition["schema"].get("default"),
                parse_text=_PARSER_BY_TYPE.get(resolve_nullable(definition["schema"]).get("type", ""), str),
                validator=_compile_validator(definition["schema"]),
            )
            for definition in self._parameter_definitions
        ]

    @cached_property
    def _body_validator(self) -> Validator:
        return _compile_validator(self.body_schema, requires_time_offset=self._requires_time_offset)

    @cached_property
    def _fail_fast_validator(self) -> Validator:
        return _compile_validator(self.body_schema, requires_time_offset=self._requires_time_offset, fail_fast=True)

    @cached_property
    def _field_limits(self) -> FieldLimits:
        return compile_field_limits(self.body_schema)

    @cached_property
    def _property_name_by_alias(self) -> dict[str, str]:
        properties = resolve_schema(self.body_schema).get("properties", {})
        return {alias: name for name, schema in properties.items() for alias in schema.get("x-aliases", [])}


def parse_json(content: bytes | bytearray) -> Any:
    """Raises InvalidArgumentError if `content` is not JSON."""
    try:
        return msgspec.json.decode(content)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise build_validation_error(["body"], f"JSON decode error: {error}", "json_invalid") from None


def _select_declared(value: Any, limits: FieldLimits, keep_nulls: bool) -> Any:
    if isinstance(value, list) and limits.items:
        return [_select_declared(item, limits.items, keep_nulls) for item in value]
    if isinstance(value, dict) and limits.properties:
        return {
            key: _select_declared(member, limits.properties[key], keep_nulls)
            for key, member in value.items()
            if key in limits.properties and (keep_nulls or member is not None)
        }
    return value


def _compile_validator(schema: Schema, *, requires_time_offset: bool = False, fail_fast: bool = False) -> Validator:
    def is_valid_time(text: str) -> bool:
        try:
            parse_time(text)
        except ValueError:
            return False
        return not requires_time_offset or datetime.fromisoformat(text).tzinfo is not None

    # Compiling with only the referenced components is much faster than with all of them.
    standalone_schema = schema | {"components": {"schemas": collect_referenced_schemas(schema)}}
    return Draft202012Validator(
        build_fail_fast_schema(standalone_schema) if fail_fast else standalone_schema,
        formats={"date-time": is_valid_time},
        validate_formats=True,
        mask="Input",
    )
