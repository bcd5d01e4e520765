"""`/v1/goals`."""

from afterword.api.tasks.v1 import goal_service_pb2 as pb
from afterword.api.tasks.v1.goal_coach_service_pb2_grpc import GoalCoachServiceStub
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.shared import tasks

GOAL_PATH = "/v1/goals/{goal_id}"


def _render_current_goal(response: pb.GetCurrentGoalResponse) -> Goal | None:
    return response.goal if response.HasField("goal") else None


routes = RouteTable()
routes.forward_to("GET /v1/goals", GoalServiceStub, "GetCurrentGoal", render=_render_current_goal)
routes.forward_to("POST /v1/goals", GoalServiceStub, "CreateGoal", body_field="goal", response_field="goal")
routes.forward_to("GET /v1/goals/all", GoalServiceStub, "ListGoals", response_field="goals")
routes.forward_to("GET /v1/goals/canonical/list", GoalServiceStub, "ListGoals", response_field="goals")
routes.forward_to("POST /v1/goals/canonical", GoalServiceStub, "CreateGoal", body_field="goal", response_field="goal")

routes.forward_to(f"GET {GOAL_PATH}", GoalServiceStub, "GetGoal", response_field="goal")
routes.register_handler(f"PATCH {GOAL_PATH}", pb.UpdateGoalRequest, body_field="goal")(tasks.update_goal)
routes.forward_to(f"DELETE {GOAL_PATH}", GoalServiceStub, "DeleteGoal")
routes.forward_to(f"POST {GOAL_PATH}/focus", GoalServiceStub, "FocusGoal", response_field="goal")
routes.forward_to(f"DELETE {GOAL_PATH}/focus", GoalServiceStub, "UnfocusGoal", response_field="goal")
routes.forward_to(f"POST {GOAL_PATH}/lifecycle", GoalServiceStub, "ChangeGoalLifecycle", response_field="goal")
routes.forward_to(f"GET {GOAL_PATH}/detail", GoalServiceStub, "GetGoalDetail")
routes.forward_to(
    f"POST {GOAL_PATH}/progress-events", GoalServiceStub, "AppendGoalEvent", body_field="event", response_field="event"
)
routes.forward_to(f"GET {GOAL_PATH}/progress-events", GoalServiceStub, "ListGoalEvents", response_field="events")
routes.forward_to(f"PATCH {GOAL_PATH}/progress", GoalServiceStub, "SetGoalProgress", response_field="goal")
routes.forward_to(f"GET {GOAL_PATH}/history", GoalServiceStub, "ListGoalHistory", response_field="entries")

routes.forward_to("GET /v1/goals/suggest", GoalCoachServiceStub, "SuggestGoal", limit_class="heavy")
routes.forward_to("GET /v1/goals/advice", GoalCoachServiceStub, "GetGoalAdvice", limit_class="heavy")
routes.forward_to(f"GET {GOAL_PATH}/advice", GoalCoachServiceStub, "GetGoalAdvice", limit_class="heavy")
routes.forward_to("POST /v1/goals/extract-progress", GoalCoachServiceStub, "ExtractGoalProgress", limit_class="heavy")
