from collections.abc import AsyncIterator
from contextlib import aclosing

from afterword.api.privacy.v1 import account_service_pb2 as pb
from afterword.api.privacy.v1.account_service_pb2_grpc import AccountServiceServicer
from afterword.common.errors import InvalidArgumentError
from afterword.common.rpc import Context
from afterword.privacy.app import deletion, export, restore
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class AccountServicer(AccountServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def ExportAccount(
        self, request: pb.ExportAccountRequest, context: Context
    ) -> AsyncIterator[pb.ExportAccountResponse]:
        owner = require_app_surface(request.owner)
        as_zip = request.format == pb.EXPORT_FORMAT_ZIP
        async with aclosing(export.export_account(self._dependencies, owner, as_zip=as_zip)) as chunks:
            async for chunk in chunks:
                yield pb.ExportAccountResponse(chunk=chunk)

    async def ImportAccount(
        self, request_iterator: AsyncIterator[pb.ImportAccountRequest], context: Context
    ) -> AsyncIterator[pb.ImportAccountResponse]:
        first_request = await anext(request_iterator, pb.ImportAccountRequest())
        if not first_request.HasField("owner"):
            raise InvalidArgumentError("The first message must have an owner")
        owner = require_app_surface(first_request.owner)

        async def iterate_chunks() -> AsyncIterator[bytes]:
            yield first_request.chunk
            async for request in request_iterator:
                yield request.chunk

        updates = restore.import_account(
            self._dependencies,
            owner,
            first_request.size,
            iterate_chunks(),
            restore_deleted=first_request.restore_deleted,
        )
        async with aclosing(updates):
            async for progress in updates:
                yield progress

    async def DeleteAccount(self, request: pb.DeleteAccountRequest, context: Context) -> pb.DeleteAccountResponse:
        owner = require_app_surface(request.owner)
        await deletion.request_deletion(self._dependencies, owner)
        return pb.DeleteAccountResponse()
