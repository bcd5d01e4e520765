"""FeedbackService: interventions, feedback and outcomes."""

from afterword.api.tasks.v1 import feedback_service_pb2 as pb
from afterword.api.tasks.v1.feedback_service_pb2_grpc import FeedbackServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import feedback
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class FeedbackServicer(FeedbackServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def RegisterIntervention(
        self, request: pb.RegisterInterventionRequest, context: Context
    ) -> pb.RegisterInterventionResponse:
        intervention = await feedback.register_intervention(self._dependencies, request)
        return pb.RegisterInterventionResponse(intervention=intervention)

    async def RecordFeedback(self, request: pb.RecordFeedbackRequest, context: Context) -> pb.RecordFeedbackResponse:
        saved_feedback = await feedback.record_feedback(self._dependencies, request)
        return pb.RecordFeedbackResponse(feedback=saved_feedback)

    async def RecordOutcome(self, request: pb.RecordOutcomeRequest, context: Context) -> pb.RecordOutcomeResponse:
        outcome = await feedback.record_outcome(self._dependencies, request)
        return pb.RecordOutcomeResponse(outcome=outcome)
