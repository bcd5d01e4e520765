"""Work intents, `/v1/workstreams`, and the import of task-to-goal links."""

from afterword.api.tasks.v1.workstream_service_pb2_grpc import WorkstreamServiceStub
from afterword.gateway.http.route_table import RouteTable

WORKSTREAM_PATH = "/v1/workstreams/{workstream_id}"

routes = RouteTable()
routes.forward_to("POST /v1/work-intents", WorkstreamServiceStub, "ResolveWorkIntent", response_field="receipt")
routes.forward_to(f"GET {WORKSTREAM_PATH}", WorkstreamServiceStub, "GetWorkstream")
routes.forward_to(
    f"PATCH {WORKSTREAM_PATH}",
    WorkstreamServiceStub,
    "UpdateWorkstream",
    body_field="change",
    response_field="workstream",
)
routes.forward_to(
    f"POST {WORKSTREAM_PATH}/events",
    WorkstreamServiceStub,
    "AppendWorkstreamEvent",
    body_field="event",
    response_field="event",
)
routes.forward_to(
    f"GET {WORKSTREAM_PATH}/events", WorkstreamServiceStub, "ListWorkstreamEvents", response_field="events"
)
routes.forward_to(
    f"POST {WORKSTREAM_PATH}/artifacts",
    WorkstreamServiceStub,
    "CreateArtifact",
    body_field="artifact",
    response_field="artifact",
)
routes.forward_to(
    f"GET {WORKSTREAM_PATH}/artifacts", WorkstreamServiceStub, "ListArtifacts", response_field="artifacts"
)
routes.forward_to(
    f"PATCH {WORKSTREAM_PATH}/artifacts/{{artifact_id}}/status",
    WorkstreamServiceStub,
    "ChangeArtifactStatus",
    response_field="artifact",
)
routes.forward_to(
    f"PUT {WORKSTREAM_PATH}/checkpoints/{{runtime_id}}",
    WorkstreamServiceStub,
    "PutCheckpoint",
    body_field="checkpoint",
    response_field="checkpoint",
)
routes.forward_to(
    f"GET {WORKSTREAM_PATH}/checkpoints", WorkstreamServiceStub, "ListCheckpoints", response_field="checkpoints"
)
routes.forward_to("POST /v1/workflow-migrations/task-goal-links", WorkstreamServiceStub, "ImportTaskGoalLinks")
