import msgspec

from afterword.api.privacy.v1 import settings_service_pb2 as pb
from afterword.api.privacy.v1.settings_service_pb2_grpc import SettingsServiceServicer
from afterword.common.codec import rest_codec
from afterword.common.rpc import Context
from afterword.privacy.app import user_settings
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class SettingsServicer(SettingsServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def GetProfile(self, request: pb.GetProfileRequest, context: Context) -> pb.GetProfileResponse:
        owner = require_app_surface(request.owner)
        profile = await user_settings.get_profile(self._dependencies, owner)
        json_fields = msgspec.json.decode(msgspec.json.encode(profile.fields))  # A stored NaN becomes null.
        return rest_codec.decode(pb.GetProfileResponse, {"profile": json_fields})

    async def GetSettings(self, request: pb.GetSettingsRequest, context: Context) -> pb.GetSettingsResponse:
        owner = require_app_surface(request.owner)
        return pb.GetSettingsResponse(settings=await user_settings.get_settings(self._dependencies, owner))

    async def UpdateSettings(self, request: pb.UpdateSettingsRequest, context: Context) -> pb.UpdateSettingsResponse:
        owner = require_app_surface(request.owner)
        changes = {field.name: value for field, value in request.ListFields() if field.name != "owner"}
        return pb.UpdateSettingsResponse(
            settings=await user_settings.update_settings(self._dependencies, owner, changes)
        )

    async def DeleteRecordings(
        self, request: pb.DeleteRecordingsRequest, context: Context
    ) -> pb.DeleteRecordingsResponse:
        owner = require_app_surface(request.owner)
        await user_settings.delete_recordings(self._dependencies, owner)
        return pb.DeleteRecordingsResponse()

    async def SavePushToken(self, request: pb.SavePushTokenRequest, context: Context) -> pb.SavePushTokenResponse:
        owner = require_app_surface(request.owner)
        await user_settings.save_push_token(self._dependencies, owner, request)
        return pb.SavePushTokenResponse()
