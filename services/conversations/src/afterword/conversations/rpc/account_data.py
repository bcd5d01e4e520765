"""AccountDataService, which privacy calls for export, restore and account deletion."""

from collections.abc import AsyncIterator

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import account_data
from afterword.conversations.app.dependencies import ConversationDependencies


class AccountDataServicer(AccountDataServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def ExportSection(
        self, request: pb.ExportSectionRequest, context: Context
    ) -> AsyncIterator[pb.ExportSectionResponse]:
        async for response in account_data.export_section(self._dependencies, request.owner, request.section):
            yield response

    async def RestoreSection(self, request: pb.RestoreSectionRequest, context: Context) -> pb.RestoreSectionResponse:
        return await account_data.restore_section(self._dependencies, request.owner, request)

    async def PurgeAccount(self, request: pb.PurgeAccountRequest, context: Context) -> pb.PurgeAccountResponse:
        return await account_data.purge_account(self._dependencies, request.uid)
