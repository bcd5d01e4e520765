"""Asks memory and tasks to sync with a conversation now, instead of when its event arrives."""

import asyncio
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

import grpc

from afterword.api.common.v1.derived_data_service_pb2 import SyncSourceRequest
from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceStub
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.errors import AccountClosedError, AfterwordError, UnavailableError

if TYPE_CHECKING:
    from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceAsyncStub

SYNC_TIMEOUT_SECONDS = 5
RETRACTION_TIMEOUT_SECONDS = 60
log = logging.getLogger(__name__)


class SourceSyncClient:
    def __init__(self, channels: Iterable[grpc.aio.Channel]) -> None:
        self._stubs = [DerivedDataServiceStub(channel) for channel in channels]

    async def request_sync(self, owner: Owner, conversation_id: str) -> None:
        """Best effort: a service that fails syncs later, from the event."""
        await self._try_sync_services(owner, conversation_id, SYNC_TIMEOUT_SECONDS)

    async def require_retraction(self, owner: Owner, conversation_id: str) -> None:
        """Raises UnavailableError unless every service has synced with the deleted conversation."""
        if not await self._try_sync_services(owner, conversation_id, RETRACTION_TIMEOUT_SECONDS):
            raise UnavailableError("Conversation memory retraction is busy, please retry")

    async def _try_sync_services(self, owner: Owner, conversation_id: str, timeout: float) -> bool:
        """Returns whether every call succeeded. Raises only AccountClosedError."""
        request = SyncSourceRequest(owner=owner, conversation_id=conversation_id)

        async def try_sync_service(stub: DerivedDataServiceAsyncStub) -> bool:
            try:
                await stub.SyncSource(request, timeout=timeout)
            except AccountClosedError:
                raise
            except AfterwordError as error:
                log.warning("SyncSource failed", extra={"reason": error.reason})
                return False
            return True

        return all(await asyncio.gather(*map(try_sync_service, self._stubs)))
