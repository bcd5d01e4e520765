"""Calls to privacy's PreferencesService."""

import grpc

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest, Preferences
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub
from afterword.common.errors import UnavailableError

RPC_TIMEOUT_SECONDS = 5


class PreferencesClient:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = PreferencesServiceStub(channel)

    async def get_preferences(self, owner: Owner) -> Preferences | None:
        """None if privacy is unavailable."""
        try:
            response = await self._stub.GetPreferences(GetPreferencesRequest(owner=owner), timeout=RPC_TIMEOUT_SECONDS)
        except UnavailableError:
            return None
        return response.preferences
