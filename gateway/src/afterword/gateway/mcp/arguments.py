"""The types of tool arguments, with the limits of the same fields on REST."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from pydantic import BeforeValidator, Field

from afterword.gateway.openapi.default_limits import DEFAULT_MAX_LENGTH, MAX_LENGTH_BY_NAME
from afterword.gateway.routes.shared.parameters import parse_name_list

MAX_CATEGORIES = 100


def _parse_string_list(value: Any) -> Any:
    """Some clients send a list as a string: either JSON, or names separated by commas."""
    if not isinstance(value, str):
        return value
    if len(value) > DEFAULT_MAX_LENGTH:
        raise ValueError(f"must have at most {DEFAULT_MAX_LENGTH} characters")
    with suppress(msgspec.DecodeError):
        return parse_name_list(msgspec.json.decode(value, type=list[str] | str | None))
    return parse_name_list(value)


ShortText = Annotated[str, Field(max_length=DEFAULT_MAX_LENGTH)]
Query = Annotated[str, Field(max_length=MAX_LENGTH_BY_NAME["query"])]
Text = Annotated[str, Field(max_length=MAX_LENGTH_BY_NAME["description"])]
MemoryText = Annotated[str, Field(max_length=MAX_LENGTH_BY_NAME["content"])]
Categories = Annotated[
    list[ShortText], Field(max_length=MAX_CATEGORIES, fail_fast=True), BeforeValidator(_parse_string_list)
]
