"""Reads a user's preferences from the privacy service."""

import grpc

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest, Preferences
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub
from afterword.common.errors import UnavailableError

DEFAULT_DISPLAY_NAME = "Someone"
RPC_TIMEOUT_SECONDS = 2


class PreferencesClient:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = PreferencesServiceStub(channel)

    async def get_preferences(self, owner: Owner) -> Preferences:
        """Return empty preferences if the privacy service is unavailable."""
        try:
            response = await self._stub.GetPreferences(GetPreferencesRequest(owner=owner), timeout=RPC_TIMEOUT_SECONDS)
        except UnavailableError:
            return Preferences()
        return response.preferences

    async def get_display_name(self, owner: Owner) -> str:
        """Return `DEFAULT_DISPLAY_NAME` if `owner` has no name or the privacy service is unavailable."""
        preferences = await self.get_preferences(owner)
        return preferences.name or DEFAULT_DISPLAY_NAME
