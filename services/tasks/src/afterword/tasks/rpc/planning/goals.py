"""GoalService: goals, their focus and their progress."""

from afterword.api.tasks.v1 import goal_service_pb2 as pb
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import goal_queries, goals
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class GoalServicer(GoalServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def GetCurrentGoal(self, request: pb.GetCurrentGoalRequest, context: Context) -> pb.GetCurrentGoalResponse:
        goal = await goal_queries.get_current_goal(self._dependencies, request.owner)
        return pb.GetCurrentGoalResponse(goal=goal)

    async def ListGoals(self, request: pb.ListGoalsRequest, context: Context) -> pb.ListGoalsResponse:
        visible_goals = await goal_queries.list_goals(self._dependencies, request)
        return pb.ListGoalsResponse(goals=visible_goals)

    async def GetGoal(self, request: pb.GetGoalRequest, context: Context) -> pb.GetGoalResponse:
        goal = await goal_queries.get_goal(self._dependencies, request.owner, request.goal_id)
        return pb.GetGoalResponse(goal=goal)

    async def GetGoalDetail(self, request: pb.GetGoalDetailRequest, context: Context) -> pb.GetGoalDetailResponse:
        return await goal_queries.get_goal_detail(self._dependencies, request.owner, request.goal_id)

    async def CreateGoal(self, request: pb.CreateGoalRequest, context: Context) -> pb.CreateGoalResponse:
        goal = await goals.create_goal(self._dependencies, request)
        return pb.CreateGoalResponse(goal=goal)

    async def UpdateGoal(self, request: pb.UpdateGoalRequest, context: Context) -> pb.UpdateGoalResponse:
        goal = await goals.update_goal(self._dependencies, request)
        return pb.UpdateGoalResponse(goal=goal)

    async def DeleteGoal(self, request: pb.DeleteGoalRequest, context: Context) -> pb.DeleteGoalResponse:
        await goals.abandon_goal(self._dependencies, request.owner, request.goal_id)
        return pb.DeleteGoalResponse(success=True, deleted_id=request.goal_id)

    async def FocusGoal(self, request: pb.FocusGoalRequest, context: Context) -> pb.FocusGoalResponse:
        goal = await goals.focus_goal(self._dependencies, request)
        return pb.FocusGoalResponse(goal=goal)

    async def UnfocusGoal(self, request: pb.UnfocusGoalRequest, context: Context) -> pb.UnfocusGoalResponse:
        goal = await goals.unfocus_goal(self._dependencies, request)
        return pb.UnfocusGoalResponse(goal=goal)

    async def ChangeGoalLifecycle(
        self, request: pb.ChangeGoalLifecycleRequest, context: Context
    ) -> pb.ChangeGoalLifecycleResponse:
        goal = await goals.change_goal_lifecycle(self._dependencies, request)
        return pb.ChangeGoalLifecycleResponse(goal=goal)

    async def SetGoalProgress(self, request: pb.SetGoalProgressRequest, context: Context) -> pb.SetGoalProgressResponse:
        goal = await goals.set_goal_progress(self._dependencies, request.owner, request.goal_id, request.current_value)
        return pb.SetGoalProgressResponse(goal=goal)

    async def AppendGoalEvent(self, request: pb.AppendGoalEventRequest, context: Context) -> pb.AppendGoalEventResponse:
        event = await goals.append_goal_event(self._dependencies, request)
        return pb.AppendGoalEventResponse(event=event)

    async def ListGoalEvents(self, request: pb.ListGoalEventsRequest, context: Context) -> pb.ListGoalEventsResponse:
        events = await goal_queries.list_goal_events(self._dependencies, request.owner, request.goal_id, request.limit)
        return pb.ListGoalEventsResponse(events=events)

    async def ListGoalHistory(self, request: pb.ListGoalHistoryRequest, context: Context) -> pb.ListGoalHistoryResponse:
        entries = await goal_queries.list_goal_history(self._dependencies, request.owner, request.goal_id, request.days)
        return pb.ListGoalHistoryResponse(entries=entries)
