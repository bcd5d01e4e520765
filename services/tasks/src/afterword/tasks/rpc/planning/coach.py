"""GoalCoachService: suggestions, advice and progress extraction."""

from afterword.api.tasks.v1 import goal_coach_service_pb2 as pb
from afterword.api.tasks.v1.goal_coach_service_pb2_grpc import GoalCoachServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import coach
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class GoalCoachServicer(GoalCoachServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def SuggestGoal(self, request: pb.SuggestGoalRequest, context: Context) -> pb.SuggestGoalResponse:
        return await coach.suggest_goal(self._dependencies, request.owner)

    async def GetGoalAdvice(self, request: pb.GetGoalAdviceRequest, context: Context) -> pb.GetGoalAdviceResponse:
        advice = await coach.get_goal_advice(self._dependencies, request.owner, request.goal_id)
        return pb.GetGoalAdviceResponse(advice=advice)

    async def ExtractGoalProgress(
        self, request: pb.ExtractGoalProgressRequest, context: Context
    ) -> pb.ExtractGoalProgressResponse:
        return await coach.extract_goal_progress(self._dependencies, request.owner, request.text)
