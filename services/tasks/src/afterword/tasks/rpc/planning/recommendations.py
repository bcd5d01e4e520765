"""RecommendationService: What Matters Now and device snapshots."""

from afterword.api.tasks.v1 import recommendation_service_pb2 as pb
from afterword.api.tasks.v1.recommendation_service_pb2_grpc import RecommendationServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import recommendations, snapshots
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class RecommendationServicer(RecommendationServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def Evaluate(self, request: pb.EvaluateRequest, context: Context) -> pb.EvaluateResponse:
        projection = await recommendations.evaluate_recommendations(
            self._dependencies, request.owner, request.device_id
        )
        return pb.EvaluateResponse(projection=projection)

    async def GetEvaluation(self, request: pb.GetEvaluationRequest, context: Context) -> pb.GetEvaluationResponse:
        evaluation = await recommendations.get_evaluation(self._dependencies, request)
        return pb.GetEvaluationResponse(evaluation=evaluation)

    async def PutContextSnapshot(
        self, request: pb.PutContextSnapshotRequest, context: Context
    ) -> pb.PutContextSnapshotResponse:
        receipt = await snapshots.put_context_snapshot(self._dependencies, request)
        return pb.PutContextSnapshotResponse(receipt=receipt)

    async def PutOpenLoopSnapshot(
        self, request: pb.PutOpenLoopSnapshotRequest, context: Context
    ) -> pb.PutOpenLoopSnapshotResponse:
        receipt = await snapshots.put_open_loop_snapshot(self._dependencies, request)
        return pb.PutOpenLoopSnapshotResponse(receipt=receipt)
