"""The profile, settings, push tokens, interruption gates and the migration to enhanced protection."""

from typing import Any

from afterword.api.privacy.v1 import migration_service_pb2 as migration_pb
from afterword.api.privacy.v1 import settings_service_pb2 as pb
from afterword.api.privacy.v1.interruption_service_pb2 import GetInterruptionsResponse, UpdateInterruptionsResponse
from afterword.api.privacy.v1.interruption_service_pb2_grpc import InterruptionServiceStub
from afterword.api.privacy.v1.migration_service_pb2_grpc import MigrationServiceStub
from afterword.api.privacy.v1.settings_service_pb2_grpc import SettingsServiceStub
from afterword.common.codec import rest_codec
from afterword.common.errors import AfterwordError, FailedPreconditionError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

RECORDING_PERMISSION_PATH = "/v1/users/store-recording-permission"
CLOUD_SYNC_PATH = "/v1/users/private-cloud-sync"
MIGRATIONS_PATH = "/v1/users/migration/requests"
OK_BODY = {"status": "ok"}


def _render_language(response: pb.GetSettingsResponse) -> dict[str, Any]:
    return {"language": response.settings.language if response.settings.HasField("language") else None}


def _render_recording_permission(response: pb.GetSettingsResponse) -> dict[str, Any]:
    return {"store_recording_permission": response.settings.store_recording_permission}


def _render_cloud_sync(response: pb.GetSettingsResponse) -> dict[str, Any]:
    return {"private_cloud_sync_enabled": response.settings.private_cloud_sync_enabled}


def _render_interruptions(response: GetInterruptionsResponse | UpdateInterruptionsResponse) -> dict[str, Any]:
    """The settings and the current state, as one flat object."""
    state = rest_codec.encode(response.interruptions)
    settings = state.pop("settings")
    return {**settings, **state}


routes = RouteTable()
routes.forward_to("GET /v1/users/profile", SettingsServiceStub, "GetProfile", response_field="profile")
routes.forward_to("GET /v1/users/language", SettingsServiceStub, "GetSettings", render=_render_language)
routes.forward_to(f"GET {CLOUD_SYNC_PATH}", SettingsServiceStub, "GetSettings", render=_render_cloud_sync)
routes.forward_to(
    f"GET {RECORDING_PERMISSION_PATH}", SettingsServiceStub, "GetSettings", render=_render_recording_permission
)
routes.forward_to(f"DELETE {RECORDING_PERMISSION_PATH}", SettingsServiceStub, "DeleteRecordings", response_body=OK_BODY)
routes.forward_to(
    "GET /v1/users/interruptions", InterruptionServiceStub, "GetInterruptions", render=_render_interruptions
)
routes.forward_to(
    "PATCH /v1/users/interruptions",
    InterruptionServiceStub,
    "UpdateInterruptions",
    body_field="settings",
    render=_render_interruptions,
    ignored=["blocked_by", "sent_today"],  # Read-only, and accepted so that a client can send a response back.
)
routes.forward_to(
    f"POST {MIGRATIONS_PATH}/data-protection-level/finalize",
    MigrationServiceStub,
    "FinishMigration",
    response_body=OK_BODY,
)


@routes.register_handler(f"POST {RECORDING_PERMISSION_PATH}", pb.UpdateSettingsRequest, handled=["value"])
async def set_recording_permission(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateSettingsRequest, store_recording_permission=context.parameters["value"])
    await context.get_stub(SettingsServiceStub).UpdateSettings(request)
    return OK_BODY


@routes.register_handler(f"POST {CLOUD_SYNC_PATH}", pb.UpdateSettingsRequest, handled=["value"])
async def set_cloud_sync(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateSettingsRequest, private_cloud_sync_enabled=context.parameters["value"])
    await context.get_stub(SettingsServiceStub).UpdateSettings(request)
    return OK_BODY


@routes.register_handler("PATCH /v1/users/language", pb.UpdateSettingsRequest)
async def set_language(context: RequestContext) -> dict[str, Any]:
    request = context.restrict_body().build_message(pb.UpdateSettingsRequest)
    response = await context.get_stub(SettingsServiceStub).UpdateSettings(request)
    return {**OK_BODY, "single_language_mode": response.settings.single_language_mode}


@routes.register_handler(
    "POST /v1/users/fcm-token", pb.SavePushTokenRequest, handled=["X-App-Platform", "X-Device-Id-Hash"]
)
async def save_push_token(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(
        pb.SavePushTokenRequest,
        platform=context.parameters["X-App-Platform"],
        device_hash=context.parameters["X-Device-Id-Hash"],
    )
    await context.get_stub(SettingsServiceStub).SavePushToken(request)
    return {"status": "Ok"}


@routes.register_handler(f"GET {MIGRATIONS_PATH}", migration_pb.ListMigrationsRequest)
async def list_migrations(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(migration_pb.ListMigrationsRequest)
    responses = context.get_stub(MigrationServiceStub).ListMigrations(request)
    return {"needs_migration": [record async for response in responses for record in response.needs_migration]}


@routes.register_handler(
    f"POST {MIGRATIONS_PATH}",
    migration_pb.MigrateRecordRequest,
    migration_pb.StartMigrationRequest,
    body_field="migration",
)
async def request_migration(context: RequestContext) -> dict[str, Any]:
    """Migrate the record that the body identifies; if it identifies none, start the account's migration."""
    stub = context.get_stub(MigrationServiceStub)
    has_record = isinstance(context.get_input("type"), str) and isinstance(context.get_input("id"), str)
    if has_record:
        await stub.MigrateRecord(context.build_message(migration_pb.MigrateRecordRequest))
        return OK_BODY
    await stub.StartMigration(context.build_message(migration_pb.StartMigrationRequest))
    return OK_BODY | {"message": "Migration status set."}


@routes.register_handler("POST /v1/users/migration/batch-requests", migration_pb.MigrateRecordsRequest)
async def migrate_records(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(migration_pb.MigrateRecordsRequest)
    response = await context.get_stub(MigrationServiceStub).MigrateRecords(request)
    if response.errors:
        error_type = FailedPreconditionError if response.refused else AfterwordError
        message = "Some objects failed to migrate."
        raise error_type(message, detail={"message": message, "errors": response.errors})
    return OK_BODY
