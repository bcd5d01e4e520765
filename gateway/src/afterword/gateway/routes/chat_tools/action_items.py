"""The task tools."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem, ActionItemFields
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.common.clock import to_timestamp
from afterword.common.errors import InvalidArgumentError, NotFoundError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.chat_tools.results import (
    INVALID_DATE_TEMPLATE,
    build_tool_result,
    fetch_zone_or_utc,
    format_time,
    join_lines,
    parse_period,
)
from afterword.gateway.routes.shared.parameters import parse_time_input

LIST_PATH = "/v1/tools/action-items"
MAX_PAST_DUE_AGE = timedelta(days=1)
"""An older `due_at` on a new task is most likely a model's mistake about the current date."""
STATUS_FILTER_WORDS = {None: "", True: "completed ", False: "pending "}
routes = RouteTable()


@routes.register_handler(f"GET {LIST_PATH}", pb.ListActionItemsRequest)
async def list_action_items(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("get_action_items", _fetch_list_text(context))


@routes.register_handler(f"POST {LIST_PATH}", pb.CreateActionItemRequest, body_field="action_item")
async def create_action_item(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("create_action_item", _create_and_describe(context))


@routes.register_handler(f"PATCH {LIST_PATH}/{{action_item_id}}", pb.UpdateActionItemRequest, body_field="action_item")
async def update_action_item(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("update_action_item", _update_and_describe(context))


async def _fetch_list_text(context: RequestContext) -> str:
    created = parse_period(context)
    due = parse_period(context, "due_")
    request = context.build_message(
        pb.ListActionItemsRequest,
        start_date=created.start_timestamp,
        end_date=created.end_timestamp,
        due_start_date=due.start_timestamp,
        due_end_date=due.end_timestamp,
        include_locked=False,
    )
    response = await context.get_stub(ActionItemServiceStub).ListActionItems(request)
    if not response.action_items:
        status = STATUS_FILTER_WORDS[context.parameters["completed"]]
        source = f" in conversation {request.conversation_id}" if request.conversation_id else ""
        return f"No {status}action items found{source}{due.format_suffix('due') or created.format_suffix('created')}."
    zone = await fetch_zone_or_utc(context)
    blocks = [_format_task(number, task, zone) for number, task in enumerate(response.action_items, 1)]
    return "\n\n".join([f"User Action Items ({len(blocks)} total):", *blocks])


async def _create_and_describe(context: RequestContext) -> str:
    """A task without `due_at` gets no due time."""
    zone = await fetch_zone_or_utc(context)  # First, so that a closed account gets 403 whatever its input.
    description = context.get_input("description").strip()
    if not description:
        raise InvalidArgumentError("Description is required.")
    due_at = parse_time_input(context, "due_at", INVALID_DATE_TEMPLATE, requires_offset=True)
    now = datetime.now(UTC)
    if due_at and due_at < now - MAX_PAST_DUE_AGE:
        raise InvalidArgumentError(
            f"due_at '{context.get_input('due_at')}' is in the past. The current time is {now:%Y-%m-%dT%H:%M:%SZ}."
        )
    conversation_id = context.get_input("conversation_id") or None
    fields = ActionItemFields(
        description=description, due_at=to_timestamp(due_at) if due_at else None, conversation_id=conversation_id
    )
    request = pb.CreateActionItemRequest(owner=context.owner, action_item=fields)
    response = await context.get_stub(ActionItemServiceStub).CreateActionItem(request)
    task = response.action_item
    due_text = f" (due {format_time(task.due_at, zone)})" if due_at else ""
    return f"✅ Added: {join_lines(task.description)}{due_text}"


async def _update_and_describe(context: RequestContext) -> str:
    zone = await fetch_zone_or_utc(context)
    due_at = parse_time_input(context, "due_at", INVALID_DATE_TEMPLATE, requires_offset=True)
    fields = ActionItemFields(
        completed=context.get_input("completed"),
        description=(context.get_input("description") or "").strip() or None,
        due_at=to_timestamp(due_at) if due_at else None,
    )
    if not fields.ListFields():
        return "No changes specified."
    task_id = context.parameters["action_item_id"]
    request = pb.UpdateActionItemRequest(owner=context.owner, action_item_id=task_id, action_item=fields)
    try:
        response = await context.get_stub(ActionItemServiceStub).UpdateActionItem(request)
    except NotFoundError:
        raise NotFoundError(f"Action item '{task_id}' not found.") from None
    changes = _format_changes(fields, zone)
    return f"✅ Updated '{join_lines(response.action_item.description)}': {changes}"


def _format_task(number: int, task: ActionItem, zone: tzinfo) -> str:
    details = [f"ID: {task.id}"]
    for label, timestamp in (("Created", task.created_at), ("Due", task.due_at), ("Completed", task.completed_at)):
        if timestamp.ByteSize():
            details.append(f"{label}: {format_time(timestamp, zone)}")
    if task.conversation_id:
        details.append(f"From conversation: {join_lines(task.conversation_id)}")
    status = "✅ Completed" if task.completed else "⬜ Pending"
    return "\n   ".join([f"{number}. [{status}] {join_lines(task.description)}", *details])


def _format_changes(fields: ActionItemFields, zone: tzinfo) -> str:
    changes = []
    if fields.HasField("completed"):
        changes.append("marked as completed" if fields.completed else "marked as pending")
    if fields.HasField("description"):
        changes.append("description changed")
    if fields.HasField("due_at"):
        changes.append(f"due {format_time(fields.due_at, zone)}")
    return ", ".join(changes)
