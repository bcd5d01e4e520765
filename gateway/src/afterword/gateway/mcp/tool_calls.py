"""The handlers of `tools/list` and `tools/call`: permissions, argument validation, error codes and results."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import cache
from typing import Any

from google.protobuf.message import Message
from mcp import MCPError, types
from pydantic import ValidationError

from afterword.common import errors
from afterword.common.codec import rest_codec
from afterword.common.rpc.withheld import count_withheld, record_withheld
from afterword.gateway.auth.authenticator import get_key_permissions
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import encode_json
from afterword.gateway.mcp.tools import TOOL_TYPES_BY_NAME, Tool
from afterword.gateway.openapi.problems import MAX_PROBLEMS
from afterword.gateway.routes.shared.time_zones import fetch_account_zone

SERVER_ERROR_CODE = -32000
MISSING_SCOPE_CODE = -32003
MISSING_GRANT_CODE = -32009
CODE_BY_ERROR_TYPE = {
    errors.NotFoundError: -32001,
    errors.LockedError: -32002,
    errors.InvalidArgumentError: types.INVALID_PARAMS,
    errors.FailedPreconditionError: types.INVALID_PARAMS,
}
WITHHELD_NOTICE = (
    "Some content was withheld or masked because it is restricted or secret, so this result is incomplete. "
    "Do not conclude that the information does not exist: the user can see it in their own app."
)
log = logging.getLogger(__name__)


async def list_tools(context: RequestContext, *_: Any) -> types.ListToolsResult:
    """Only the tools that the key may call."""
    names = [name for name, tool_type in TOOL_TYPES_BY_NAME.items() if not _find_permission_error(context, tool_type)]
    return types.ListToolsResult(tools=[_describe_tool(name) for name in names])


async def call_tool(context: RequestContext, _: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
    tool_type = TOOL_TYPES_BY_NAME.get(params.name)
    if tool_type is None:
        raise MCPError(types.METHOD_NOT_FOUND, f"Unknown tool: {params.name[:100]}")
    if permission_error := _find_permission_error(context, tool_type):
        raise permission_error
    tool = _parse_arguments(tool_type, params.arguments or {})
    try:
        context.dependencies.rate_limiter.consume_token(context.owner.uid, "read" if tool.is_read_only() else "write")
        result = await _run_tool(context, tool)
    except errors.AfterwordError as error:
        raise MCPError(CODE_BY_ERROR_TYPE.get(type(error), SERVER_ERROR_CODE), error.message) from None
    except Exception:
        log.exception("tool failed", extra={"tool": params.name})
        raise MCPError(types.INTERNAL_ERROR, "Internal error") from None
    return types.CallToolResult(content=[types.TextContent(text=encode_json(result).decode())])


def _find_permission_error(context: RequestContext, tool_type: type[Tool]) -> MCPError | None:
    permissions = get_key_permissions(context.request)
    if tool_type.scope not in permissions.scopes:
        return MCPError(MISSING_SCOPE_CODE, f"Insufficient permissions. Required scope: {tool_type.scope}")
    resource, access = tool_type.scope.split(".")
    if resource == "memories" and not getattr(permissions.memory_grant, access):
        return MCPError(MISSING_GRANT_CODE, f"This key has no grant to {access} memories")
    return None


@cache
def _describe_tool(name: str) -> types.Tool:
    tool_type = TOOL_TYPES_BY_NAME[name]
    schema = tool_type.model_json_schema()
    description = schema.pop("description")
    hints = types.ToolAnnotations(
        read_only_hint=tool_type.is_read_only(),
        destructive_hint=name.startswith(("delete_", "edit_", "update_")),
        open_world_hint=False,
    )
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _parse_arguments(tool_type: type[Tool], arguments: dict[str, Any]) -> Tool:
    """A null argument counts as absent."""
    try:
        return tool_type.model_validate({name: value for name, value in arguments.items() if value is not None})
    except ValidationError as error:
        summary = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors()[:MAX_PROBLEMS])
        raise MCPError(types.INVALID_PARAMS, summary) from None


async def _run_tool(context: RequestContext, tool: Tool) -> dict[str, Any]:
    """The tool's result with times in the account's zone, and a notice if a service withheld anything."""
    zone = await fetch_account_zone(context)  # First, so that its failure cannot follow a committed write.
    tool_context = replace(context, mapping=tool.mapping, parameters=tool.model_dump(), body=None, zone=zone)
    with count_withheld() as withheld:
        result = await tool.execute_call(tool_context)
    record_withheld(withheld.count)
    notice = {"withheld_count": withheld.count, "notice": WITHHELD_NOTICE} if withheld.count else {}
    return {**notice, **_localize_times(result, zone)}


def _localize_times(value: Any, zone: tzinfo) -> Any:
    """`value` as JSON values, with every datetime converted to `zone`."""
    if isinstance(value, Message):
        value = rest_codec.encode(value)
    if isinstance(value, datetime):
        with suppress(OverflowError):  # Within a day of year 1 or 9999, the time stays in UTC.
            return value.astimezone(zone)
    if isinstance(value, Mapping):
        return {key: _localize_times(member, zone) for key, member in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_localize_times(item, zone) for item in value]
    return value
