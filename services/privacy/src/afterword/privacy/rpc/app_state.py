from afterword.api.privacy.v1 import app_state_service_pb2 as pb
from afterword.api.privacy.v1.app_state_service_pb2_grpc import AppStateServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import app_state, contact_profile
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class AppStateServicer(AppStateServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def GetCutoverControl(
        self, request: pb.GetCutoverControlRequest, context: Context
    ) -> pb.GetCutoverControlResponse:
        owner = require_app_surface(request.owner)
        return pb.GetCutoverControlResponse(control=await app_state.get_cutover_control(self._dependencies, owner))

    async def GetDeletionStatus(
        self, request: pb.GetDeletionStatusRequest, context: Context
    ) -> pb.GetDeletionStatusResponse:
        return await app_state.get_deletion_status(self._dependencies, require_app_surface(request.owner))

    async def GetAppSettings(self, request: pb.GetAppSettingsRequest, context: Context) -> pb.GetAppSettingsResponse:
        return await app_state.get_app_settings(self._dependencies, require_app_surface(request.owner))

    async def UpdateOnboarding(
        self, request: pb.UpdateOnboardingRequest, context: Context
    ) -> pb.UpdateOnboardingResponse:
        owner = require_app_surface(request.owner)
        changes = {field.name: value for field, value in request.ListFields() if field.name != "owner"}
        await app_state.update_onboarding(self._dependencies, owner, changes)
        return pb.UpdateOnboardingResponse()

    async def UpdateNotificationSettings(
        self, request: pb.UpdateNotificationSettingsRequest, context: Context
    ) -> pb.UpdateNotificationSettingsResponse:
        notifications = await app_state.update_notification_settings(
            self._dependencies,
            require_app_surface(request.owner),
            enabled=request.enabled if request.HasField("enabled") else None,
            frequency=request.frequency if request.HasField("frequency") else None,
        )
        return pb.UpdateNotificationSettingsResponse(notifications=notifications)

    async def SetMentorFrequency(
        self, request: pb.SetMentorFrequencyRequest, context: Context
    ) -> pb.SetMentorFrequencyResponse:
        await app_state.set_mentor_frequency(self._dependencies, require_app_surface(request.owner), request.frequency)
        return pb.SetMentorFrequencyResponse()

    async def SetTimeZone(self, request: pb.SetTimeZoneRequest, context: Context) -> pb.SetTimeZoneResponse:
        await app_state.set_time_zone(self._dependencies, require_app_surface(request.owner), request.time_zone)
        return pb.SetTimeZoneResponse()

    async def SetDefaultTaskApp(
        self, request: pb.SetDefaultTaskAppRequest, context: Context
    ) -> pb.SetDefaultTaskAppResponse:
        await app_state.set_default_task_app(self._dependencies, require_app_surface(request.owner), request.app_key)
        return pb.SetDefaultTaskAppResponse(default_app=request.app_key)

    async def GetContactProfile(
        self, request: pb.GetContactProfileRequest, context: Context
    ) -> pb.GetContactProfileResponse:
        return await contact_profile.get_contact_profile(self._dependencies, request.owner)
