"""`/v2/integrations`: the routes of a registered app, in the account of a user who has enabled it."""

from typing import Any

AUTHENTICATION_INPUTS = ("app_id", "uid")
"""Authentication converts these parameters to the Owner. An `app_id` in the body cannot override the path's."""
INVALID_DATE_TEMPLATE = "Invalid {name} format. Use ISO format (YYYY-MM-DDTHH:MM:SS.sssZ) or YYYY-MM-DD"


def remove_nulls(value: Any) -> Any:
    """`value` without the null properties of its objects, at any depth."""
    if isinstance(value, dict):
        return {name: remove_nulls(member) for name, member in value.items() if member is not None}
    return [remove_nulls(item) for item in value] if isinstance(value, list) else value
