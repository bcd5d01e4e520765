"""Serves AccountDataService."""

from collections.abc import AsyncIterator

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import export, purge, restore
from afterword.memory.app.dependencies import MemoryDependencies


class AccountDataServicer(AccountDataServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    def ExportSection(
        self, request: pb.ExportSectionRequest, context: Context
    ) -> AsyncIterator[pb.ExportSectionResponse]:
        return export.export_section(self._dependencies, request.owner, request.section)

    async def RestoreSection(self, request: pb.RestoreSectionRequest, context: Context) -> pb.RestoreSectionResponse:
        return await restore.restore_section(self._dependencies, request.owner, request)

    async def PurgeAccount(self, request: pb.PurgeAccountRequest, context: Context) -> pb.PurgeAccountResponse:
        return await purge.purge_account(self._dependencies, request.uid)
