"""Staged tasks, and the retired migrations that older desktop builds still call."""

from typing import Any

from afterword.api.tasks.v1 import staged_task_service_pb2 as pb
from afterword.api.tasks.v1.candidate_service_pb2_grpc import CandidateServiceStub
from afterword.api.tasks.v1.staged_task_service_pb2_grpc import StagedTaskServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.route_table import RouteTable

TASK_PATH = "/v1/staged-tasks/{task_id}"
OK_BODY = {"status": "ok"}
EMPTY_RESTORE_BODY = {**OK_BODY, "restored": 0, "skipped_existing": 0, "has_more": False, "next_cursor": None}


def _render_deletion(response: pb.ClearStagedTasksResponse) -> dict[str, Any]:
    return OK_BODY | rest_codec.encode(response)


def _render_promotion(response: pb.PromoteStagedTaskResponse) -> dict[str, Any]:
    if not response.promoted:
        return {"promoted": False, "reason": "No staged tasks available", "promoted_task": None}
    task = rest_codec.encode(response.task) if response.HasField("task") else {"id": response.task_id}
    return {"promoted": True, "reason": None, "promoted_task": task | {"candidate_id": response.candidate_id}}


def _render_migration_report(response: pb.CountStagedRowsResponse) -> dict[str, Any]:
    """The migration is always a dry run, which leaves every scanned row unchanged."""
    counts = {"created": 0, "reconciled": 0, "failed": 0, "failure_ids": [], "unchanged": response.scanned}
    return rest_codec.encode(response) | counts | {"workflow_mode": "read", "dry_run": True}


routes = RouteTable()
routes.forward_to("GET /v1/staged-tasks", StagedTaskServiceStub, "ListStagedTasks")
routes.forward_to("POST /v1/staged-tasks", StagedTaskServiceStub, "CreateStagedTask", response_field="staged_task")
routes.forward_to("DELETE /v1/staged-tasks", StagedTaskServiceStub, "ClearStagedTasks", render=_render_deletion)
routes.forward_to(f"DELETE {TASK_PATH}", StagedTaskServiceStub, "DeleteStagedTask", response_body=OK_BODY)
routes.forward_to("POST /v1/staged-tasks/promote", StagedTaskServiceStub, "PromoteStagedTask", render=_render_promotion)
routes.forward_to(f"POST {TASK_PATH}/promote", StagedTaskServiceStub, "PromoteStagedTask", render=_render_promotion)
routes.forward_to(
    "PATCH /v1/staged-tasks/batch-scores", StagedTaskServiceStub, "ScoreStagedTasks", response_body=OK_BODY
)
routes.forward_to(
    "POST /v1/candidates/migrate-staged", StagedTaskServiceStub, "CountStagedRows", render=_render_migration_report
)

# The contract keeps these routes as no-ops. They call GetTaskControl only to check the account fence.
routes.forward_to(
    "POST /v1/staged-tasks/migrate",
    CandidateServiceStub,
    "GetTaskControl",
    response_body={"status": "legacy task migration retired; no action taken"},
)
routes.forward_to(
    "POST /v1/staged-tasks/migrate-conversation-items",
    CandidateServiceStub,
    "GetTaskControl",
    response_body={**EMPTY_RESTORE_BODY, "migrated": 0, "deleted": 0},
    ignored=["limit", "cursor"],
)
routes.forward_to(
    "POST /v1/action-items/restore-legacy-conversation-items",
    CandidateServiceStub,
    "GetTaskControl",
    response_body=EMPTY_RESTORE_BODY,
    ignored=["limit", "cursor"],
)
