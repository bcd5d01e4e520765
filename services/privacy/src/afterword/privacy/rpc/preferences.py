from afterword.api.privacy.v1 import preferences_service_pb2 as pb
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import user_settings
from afterword.privacy.app.dependencies import PrivacyDependencies


class PreferencesServicer(PreferencesServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def GetPreferences(self, request: pb.GetPreferencesRequest, context: Context) -> pb.GetPreferencesResponse:
        preferences = await user_settings.get_preferences(self._dependencies, request.owner)
        return pb.GetPreferencesResponse(preferences=preferences)
