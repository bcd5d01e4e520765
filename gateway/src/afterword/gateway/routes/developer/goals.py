"""`/v1/dev/user/goals`."""

from typing import Any

from afterword.api.tasks.v1 import goal_service_pb2 as pb
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.developer import SUCCESS_BODY
from afterword.gateway.routes.shared import tasks

GOAL_PATH = "/v1/dev/user/goals/{goal_id}"


def _render_goal(response: pb.CreateGoalResponse | pb.GetGoalResponse | pb.SetGoalProgressResponse) -> dict[str, Any]:
    return tasks.GOAL.render_message(response.goal)


routes = RouteTable()
routes.register_handler("GET /v1/dev/user/goals", pb.ListGoalsRequest, handled=["include_inactive"])(tasks.list_goals)
routes.forward_to(f"GET {GOAL_PATH}", GoalServiceStub, "GetGoal", render=_render_goal)
routes.forward_to(f"DELETE {GOAL_PATH}", GoalServiceStub, "DeleteGoal", response_body=SUCCESS_BODY)
routes.forward_to(f"PATCH {GOAL_PATH}/progress", GoalServiceStub, "SetGoalProgress", render=_render_goal)
routes.forward_to(f"GET {GOAL_PATH}/history", GoalServiceStub, "ListGoalHistory", response_field="entries")


@routes.register_handler("POST /v1/dev/user/goals", pb.CreateGoalRequest, body_field="goal")
async def create_goal(context: RequestContext) -> dict[str, Any]:
    if not context.body["title"].strip():
        raise InvalidArgumentError("title cannot be empty")
    request = context.restrict_body().build_message(pb.CreateGoalRequest)
    return _render_goal(await context.get_stub(GoalServiceStub).CreateGoal(request))


@routes.register_handler(f"PATCH {GOAL_PATH}", pb.UpdateGoalRequest, body_field="goal")
async def update_goal(context: RequestContext) -> dict[str, Any]:
    context = context.restrict_body(keep_nulls=True)
    if not context.body:
        raise InvalidArgumentError("At least one field must be provided")
    return tasks.GOAL.render_message(await tasks.update_goal(context))
