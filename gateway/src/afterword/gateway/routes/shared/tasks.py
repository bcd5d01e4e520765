"""Action item and goal calls for keys. A route that uses one declares the message type that it builds."""

from typing import Any

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.api.tasks.v1.goal_service_pb2 import ListGoalsRequest, UpdateGoalRequest
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.openapi.projection import Projection

MAX_LIST_LIMIT = 1000
ACTION_ITEM = Projection("developer.DeveloperActionItem")
GOAL = Projection("developer.DeveloperGoal")


async def list_action_items(context: RequestContext, request: pb.ListActionItemsRequest) -> list[dict[str, Any]]:
    response = await context.get_stub(ActionItemServiceStub).ListActionItems(request)
    return [ACTION_ITEM.render_message(action_item) for action_item in response.action_items]


async def search_action_items(context: RequestContext, limit: int) -> list[dict[str, Any]]:
    request = context.build_message(pb.SearchActionItemsRequest, limit=limit)
    response = await context.get_stub(ActionItemServiceStub).SearchActionItems(request)
    return [ACTION_ITEM.render_message(action_item) for action_item in response.action_items]


async def create_action_item(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.CreateActionItemRequest)
    response = await context.get_stub(ActionItemServiceStub).CreateActionItem(request)
    return ACTION_ITEM.render_message(response.action_item)


async def update_action_item(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateActionItemRequest)
    response = await context.get_stub(ActionItemServiceStub).UpdateActionItem(request)
    return ACTION_ITEM.render_message(response.action_item)


async def list_goals(context: RequestContext) -> list[dict[str, Any]]:
    request = context.build_message(
        ListGoalsRequest, include_ended=context.parameters["include_inactive"], oldest_first=True
    )
    response = await context.get_stub(GoalServiceStub).ListGoals(request)
    return [GOAL.render_message(goal) for goal in response.goals]


async def update_goal(context: RequestContext) -> Goal:
    null_fields = [name for name, value in context.body.items() if value is None]
    request = context.build_message(UpdateGoalRequest, null_fields=null_fields)
    response = await context.get_stub(GoalServiceStub).UpdateGoal(request)
    return response.goal
