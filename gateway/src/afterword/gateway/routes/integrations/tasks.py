"""The task route of an integration."""

from typing import Any

from afterword.api.tasks.v1.action_item_service_pb2 import ListActionItemsRequest
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.integrations import AUTHENTICATION_INPUTS, INVALID_DATE_TEMPLATE, remove_nulls
from afterword.gateway.routes.shared import tasks
from afterword.gateway.routes.shared.parameters import parse_timestamp_input

routes = RouteTable()


@routes.register_handler("GET /v2/integrations/{app_id}/tasks", ListActionItemsRequest, handled=AUTHENTICATION_INPUTS)
async def list_tasks(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(
        ListActionItemsRequest,
        start_date=parse_timestamp_input(context, "start_date", INVALID_DATE_TEMPLATE),
        end_date=parse_timestamp_input(context, "end_date", INVALID_DATE_TEMPLATE),
        due_start_date=parse_timestamp_input(context, "due_start_date", INVALID_DATE_TEMPLATE),
        due_end_date=parse_timestamp_input(context, "due_end_date", INVALID_DATE_TEMPLATE),
        include_locked=True,
    )
    return {"tasks": remove_nulls(await tasks.list_action_items(context, request))}
