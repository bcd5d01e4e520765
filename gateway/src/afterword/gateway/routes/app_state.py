"""What the apps request at launch, and their onboarding, notification and task export settings."""

from typing import Any

from afterword.api.privacy.v1 import app_state_service_pb2 as pb
from afterword.api.privacy.v1.app_state_service_pb2_grpc import AppStateServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

ONBOARDING_PATH = "/v1/users/onboarding"
NOTIFICATIONS_PATH = "/v1/users/notification-settings"
MENTOR_PATH = "/v1/users/mentor-notification-settings"
TASK_APP_PATH = "/v1/task-integrations/default"
OK_BODY = {"status": "ok"}
NO_GRACE_PERIOD_FIELDS = {
    "grace_period_days": 0,
    "loss_summary": {"held_recordings": 0, "held_audio_seconds": 0, "backlog_conversations": 0, "backlog_seconds": 0},
}
"""A wipe starts immediately, so no recording is held back during a grace period."""


def _render_deletion_status(response: pb.GetDeletionStatusResponse) -> dict[str, Any]:
    return rest_codec.encode(response) | NO_GRACE_PERIOD_FIELDS


def _render_mentor_frequency(response: pb.GetAppSettingsResponse) -> dict[str, Any]:
    return {"frequency": response.mentor_frequency}


def _render_default_task_app(response: pb.GetAppSettingsResponse) -> dict[str, Any]:
    return {"default_app": response.default_task_app or None}


routes = RouteTable()
routes.forward_to("GET /v1/account/cutover/control", AppStateServiceStub, "GetCutoverControl", response_field="control")
routes.forward_to(
    "GET /v1/users/deletion-status", AppStateServiceStub, "GetDeletionStatus", render=_render_deletion_status
)
routes.forward_to(f"GET {ONBOARDING_PATH}", AppStateServiceStub, "GetAppSettings", response_field="onboarding")
routes.forward_to(f"PATCH {ONBOARDING_PATH}", AppStateServiceStub, "UpdateOnboarding", response_body=OK_BODY)
routes.forward_to(f"GET {NOTIFICATIONS_PATH}", AppStateServiceStub, "GetAppSettings", response_field="notifications")
routes.forward_to(
    f"PATCH {NOTIFICATIONS_PATH}", AppStateServiceStub, "UpdateNotificationSettings", response_field="notifications"
)
routes.forward_to(f"GET {MENTOR_PATH}", AppStateServiceStub, "GetAppSettings", render=_render_mentor_frequency)
routes.forward_to(f"PATCH {MENTOR_PATH}", AppStateServiceStub, "SetMentorFrequency", response_body=OK_BODY)
routes.forward_to("PUT /v1/users/time-zone", AppStateServiceStub, "SetTimeZone", response_body=OK_BODY)
routes.forward_to(f"GET {TASK_APP_PATH}", AppStateServiceStub, "GetAppSettings", render=_render_default_task_app)
routes.forward_to(f"PUT {TASK_APP_PATH}", AppStateServiceStub, "SetDefaultTaskApp")


@routes.register_handler("GET /v1/health")
@routes.register_handler("HEAD /v1/health", limit_class="read")
async def get_health(_: RequestContext) -> dict[str, Any]:
    """The apps' connectivity check. `/healthz` reports the state of each service."""
    return OK_BODY
