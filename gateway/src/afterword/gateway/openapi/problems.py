"""Converts validation failures to the entries of the released 422 response, `{loc, msg, type}`."""

from collections.abc import Sequence
from typing import Any

from jsonschema_rs import ValidationError, ValidationErrorKind, Validator

from afterword.common.errors import InvalidArgumentError

type Location = Sequence[str | int]
type Problem = dict[str, Any]

MAX_PROBLEMS = 10
MAX_MESSAGE_LENGTH = 300


def build_problem(location: Location, message: str, error_type: str) -> Problem:
    return {"loc": list(location), "msg": message, "type": error_type}


def build_missing_problem(location: Location) -> Problem:
    return build_problem(location, "Field required", "missing")


def build_validation_error(location: Location, message: str, error_type: str) -> InvalidArgumentError:
    return InvalidArgumentError.from_problems([build_problem(location, message, error_type)])


def find_problems(validator: Validator, value: Any, location: Location) -> list[Problem]:
    """At most `MAX_PROBLEMS` causes of the first error in `value`, with paths that start at `location`."""
    try:
        validator.validate(value)
    except ValidationError as error:
        return [_describe_error(cause, location) for cause in _find_causes(error)[:MAX_PROBLEMS]]
    return []


def _find_causes(error: ValidationError) -> list[ValidationError]:
    """For a union that no alternative matches, the errors of the closest alternative; otherwise `error` itself."""

    def compute_distance(causes: list[ValidationError]) -> tuple[bool, int]:
        has_wrong_type = any(
            cause.schema_path[-1] == "type" and cause.instance_path == error.instance_path for cause in causes
        )
        return has_wrong_type, len(causes)

    causes_by_alternative = [
        [cause for nested_error in nested_errors for cause in _find_causes(nested_error)]
        for nested_errors in getattr(error.kind, "context", [])
        if nested_errors
    ]
    return min(causes_by_alternative, key=compute_distance, default=[error])


def _describe_error(error: ValidationError, root: Location) -> Problem:
    location = [*root, *error.instance_path]
    if isinstance(error.kind, ValidationErrorKind.Required):
        return build_missing_problem([*location, error.kind.property])
    if isinstance(error.kind, ValidationErrorKind.Format):
        return build_problem(location, "Input should be an ISO 8601 time with an offset", "datetime_parsing")
    if isinstance(error.kind, ValidationErrorKind.Not):
        return build_problem(location, "Input does not match any of the allowed schemas", "anyOf")
    return build_problem(location, error.message[:MAX_MESSAGE_LENGTH], str(error.schema_path[-1]))
