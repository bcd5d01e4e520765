"""Validates a response against Omi's released schemas, or against our own for a route that Omi lacks."""

import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jsonschema_rs

from afterword.gateway.openapi import get_openapi_document

RELEASED_SPECS = [json.loads(file.read_bytes()) for file in sorted(Path(__file__).parent.glob("released/*.json"))]
GLOBAL_ERROR_STATUSES = {400, 401, 402, 403, 404, 409, 413, 422, 429, 503}
"""Omi's backend may return these on any route, although its schemas list them only on some."""
UNVALIDATED_STATUSES = {405, 408, 416, 504}


class OperationKey(NamedTuple):
    method: str
    path: str


class OperationDefinition(NamedTuple):
    responses: dict
    spec: dict


def index_operations(specs):
    """Return `{OperationKey: OperationDefinition}`. The first of `specs` that defines an operation takes precedence."""
    definitions = {}
    for spec in specs:
        for path, methods in spec["paths"].items():
            for method, operation in methods.items():
                key = OperationKey(method.upper(), path)
                definitions.setdefault(key, OperationDefinition(operation["responses"], spec))
    return definitions


@cache
def _get_definitions():
    return index_operations([*RELEASED_SPECS, get_openapi_document()])


@cache
def _compile_path_patterns():
    """Return `{OperationKey: regular expression}`, with literal path segments ordered before parameters."""
    keys = sorted(_get_definitions(), key=lambda key: [segment.startswith("{") for segment in key.path.split("/")])
    return {key: re.compile(re.sub(r"\{\w+\}", "[^/]+", key.path)) for key in keys}


def _find_operation_key(request):
    for key, pattern in _compile_path_patterns().items():
        if key.method == request.method and pattern.fullmatch(request.url.path):
            return key
    return None


@cache
def _build_validator(key, status, media_type):
    """Return the validator for a response body, or None if the contract has no JSON schema for it."""
    responses, spec = _get_definitions()[key]
    response_spec = responses[status]
    if "$ref" in response_spec:
        response_spec = spec["components"]["responses"][response_spec["$ref"].rpartition("/")[2]]
    content = response_spec.get("content", {})
    if media_type != "application/json" or media_type not in content:
        return None
    schema = content[media_type].get("schema", {}) | {"components": {"schemas": spec["components"]["schemas"]}}
    return jsonschema_rs.Draft202012Validator(schema, validate_formats=True)


def check_response(response):
    """Assert that the contract allows the status and body of `response`."""
    request = response.request
    status = response.status_code
    label = f"{request.method} {request.url.path} -> {status}"
    assert status != 500 or response.text != '{"detail":"Internal error"}', f"{label}: unhandled server error"
    key = _find_operation_key(request)
    if key is None or status in UNVALIDATED_STATUSES or request.method == "HEAD":
        return
    if str(status) not in _get_definitions()[key].responses:
        assert status in GLOBAL_ERROR_STATUSES, f"{label}: the status is not in the contract"
        assert "detail" in response.json(), f"{label}: the body has no `detail`"
        return
    media_type = response.headers.get("content-type", "").partition(";")[0]
    validator = _build_validator(key, str(status), media_type)
    if validator is None:
        return
    body = response.json()
    if status == 422 and isinstance(body.get("detail"), str):  # Omi's handlers also raise 422 with a string.
        return
    violations = [f"{error.instance_path}: {error.message[:300]}" for error in validator.iter_errors(body)]
    assert not violations, f"{label} violates its schema: {violations[:3]}"
