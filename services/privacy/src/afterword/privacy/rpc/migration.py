from collections.abc import AsyncIterator

from afterword.api.privacy.v1 import migration_service_pb2 as pb
from afterword.api.privacy.v1.migration_service_pb2_grpc import MigrationServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import migration
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class MigrationServicer(MigrationServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def ListMigrations(
        self, request: pb.ListMigrationsRequest, context: Context
    ) -> AsyncIterator[pb.ListMigrationsResponse]:
        owner = require_app_surface(request.owner)
        async for records in migration.list_unprotected_records(self._dependencies, owner, request.target_level):
            yield pb.ListMigrationsResponse(needs_migration=records)

    async def StartMigration(self, request: pb.StartMigrationRequest, context: Context) -> pb.StartMigrationResponse:
        owner = require_app_surface(request.owner)
        await migration.start_migration(self._dependencies, owner, request.target_level)
        return pb.StartMigrationResponse()

    async def MigrateRecord(self, request: pb.MigrateRecordRequest, context: Context) -> pb.MigrateRecordResponse:
        owner = require_app_surface(request.owner)
        await migration.migrate_record(self._dependencies, owner, request.migration)
        return pb.MigrateRecordResponse()

    async def MigrateRecords(self, request: pb.MigrateRecordsRequest, context: Context) -> pb.MigrateRecordsResponse:
        owner = require_app_surface(request.owner)
        return await migration.migrate_records(self._dependencies, owner, request.requests)

    async def FinishMigration(self, request: pb.FinishMigrationRequest, context: Context) -> pb.FinishMigrationResponse:
        owner = require_app_surface(request.owner)
        await migration.finish_migration(self._dependencies, owner, request.target_level)
        return pb.FinishMigrationResponse()
