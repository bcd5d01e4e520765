"""AccountDataService."""

from collections.abc import AsyncIterator

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceServicer
from afterword.common.accounts.restore import build_restore_response
from afterword.common.rpc import Context
from afterword.tasks.app import export, purge, restore
from afterword.tasks.app.dependencies import TaskDependencies


class AccountDataServicer(AccountDataServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def ExportSection(
        self, request: pb.ExportSectionRequest, context: Context
    ) -> AsyncIterator[pb.ExportSectionResponse]:
        async for page in export.export_section(self._dependencies, request.owner, request.section):
            yield pb.ExportSectionResponse(records=page.records, unreadable=page.unreadable_count)

    async def RestoreSection(self, request: pb.RestoreSectionRequest, context: Context) -> pb.RestoreSectionResponse:
        outcomes = await restore.restore_section(self._dependencies, request.owner, request)
        return build_restore_response(outcomes, outcomes.total())

    async def PurgeAccount(self, request: pb.PurgeAccountRequest, context: Context) -> pb.PurgeAccountResponse:
        return await purge.purge_account(self._dependencies, request.uid)
