"""ScoreService."""

from afterword.api.tasks.v1 import score_service_pb2 as pb
from afterword.api.tasks.v1.score_service_pb2_grpc import ScoreServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import scores
from afterword.tasks.app.dependencies import TaskDependencies


class ScoreServicer(ScoreServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def GetScores(self, request: pb.GetScoresRequest, context: Context) -> pb.GetScoresResponse:
        return await scores.get_scores(self._dependencies, request.owner, request.date)
