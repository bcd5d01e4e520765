"""`/v1/what-matters-now` and `/v1/task-intelligence`."""

from afterword.api.tasks.v1.feedback_service_pb2_grpc import FeedbackServiceStub
from afterword.api.tasks.v1.recommendation_pb2 import Evaluation
from afterword.api.tasks.v1.recommendation_service_pb2 import GetEvaluationRequest
from afterword.api.tasks.v1.recommendation_service_pb2_grpc import RecommendationServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

routes = RouteTable()
routes.forward_to("GET /v1/what-matters-now", RecommendationServiceStub, "Evaluate", response_field="projection")
routes.forward_to(
    "POST /v1/what-matters-now/evaluate",
    RecommendationServiceStub,
    "Evaluate",
    response_field="projection",
    ignored=["material_hint"],
)
routes.forward_to(
    "POST /v1/task-intelligence/interventions",
    FeedbackServiceStub,
    "RegisterIntervention",
    body_field="intervention",
    response_field="intervention",
    requires_time_offset=True,
)
routes.forward_to(
    "POST /v1/task-intelligence/feedback",
    FeedbackServiceStub,
    "RecordFeedback",
    body_field="feedback",
    response_field="feedback",
    requires_time_offset=True,
)
routes.forward_to(
    "POST /v1/task-intelligence/outcomes",
    FeedbackServiceStub,
    "RecordOutcome",
    body_field="outcome",
    response_field="outcome",
    requires_time_offset=True,
)
routes.forward_to(
    "PUT /v1/task-intelligence/context-snapshot",
    RecommendationServiceStub,
    "PutContextSnapshot",
    body_field="snapshot",
    response_field="receipt",
    requires_time_offset=True,
)
routes.forward_to(
    "PUT /v1/task-intelligence/open-loop-snapshot",
    RecommendationServiceStub,
    "PutOpenLoopSnapshot",
    body_field="snapshot",
    response_field="receipt",
    requires_time_offset=True,
)


@routes.register_handler(
    "GET /v1/task-intelligence/debug/evaluations/{evaluation_id}", GetEvaluationRequest, handled=["X-Omi-Debug"]
)
async def get_evaluation(context: RequestContext) -> Evaluation:
    request = context.build_message(GetEvaluationRequest, debug=context.parameters["X-Omi-Debug"])
    response = await context.get_stub(RecommendationServiceStub).GetEvaluation(request)
    return response.evaluation
