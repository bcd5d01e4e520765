"""The profile, the settings and preferences in it, and push tokens."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.audio_service_pb2 import DeleteRecordingsRequest
from afterword.api.privacy.v1.preferences_service_pb2 import Preferences
from afterword.api.privacy.v1.settings_service_pb2 import SavePushTokenRequest, Settings
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import GoneError
from afterword.common.store import Document
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.profile import Profile, normalize_settings
from afterword.privacy.storage import devices, profiles
from afterword.privacy.storage.devices import Device


async def get_profile(dependencies: PrivacyDependencies, owner: Owner) -> Profile:
    """Raises GoneError if the account has no user document."""
    profile = await profiles.find_profile(await dependencies.accounts.open_account(owner))
    if profile is None:
        raise GoneError("User not found")
    return profile


async def get_preferences(dependencies: PrivacyDependencies, owner: Owner) -> Preferences:
    profile = await profiles.get_profile(await dependencies.accounts.open_account(owner))
    return profile.preferences


async def get_settings(dependencies: PrivacyDependencies, owner: Owner) -> Settings:
    profile = await profiles.get_profile(await dependencies.accounts.open_account(owner))
    return profile.settings


async def update_settings(dependencies: PrivacyDependencies, owner: Owner, changes: Document) -> Settings:
    """Raises FailedPreconditionError if `changes` has a blank `language`."""

    async def apply_update(tx: AccountTransaction) -> Settings:
        profile = await profiles.update_profile(tx, normalize_settings(changes))
        return profile.settings

    return await dependencies.accounts.run_transaction(owner, apply_update)


async def delete_recordings(dependencies: PrivacyDependencies, owner: Owner) -> None:
    """Withdraw the permission to store recordings, then delete the stored ones."""
    await update_settings(dependencies, owner, {"store_recording_permission": False})
    await dependencies.audio_service.DeleteRecordings(DeleteRecordingsRequest(owner=owner))


async def save_push_token(dependencies: PrivacyDependencies, owner: Owner, request: SavePushTokenRequest) -> None:
    """Also sets the profile's time zone to the device's."""
    device = Device(f"{request.platform or 'unknown'}_{request.device_hash or 'default'}", request.fcm_token)

    async def apply_token(tx: AccountTransaction) -> None:
        await devices.save_device(tx, device, request.time_zone)
        profile = await profiles.get_profile(tx)
        if profile.can_set_time_zone(request.time_zone):
            await profiles.update_profile(tx, {"time_zone": request.time_zone})

    await dependencies.accounts.run_transaction(owner, apply_token)
