"""The account state that the apps read at launch, and the settings that they edit."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1 import app_state_service_pb2 as pb
from afterword.common.accounts.fence import Fence, build_fence_path
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.common.errors import FailedPreconditionError, MalformedValueError, UnavailableError
from afterword.common.store import Document
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain import profile as rules
from afterword.privacy.storage import profiles
from afterword.privacy.storage.deletion_markers import DeletionMarker
from afterword.privacy.storage.legacy import cutover_state


async def get_cutover_control(dependencies: PrivacyDependencies, owner: Owner) -> pb.CutoverControl:
    """Raises UnavailableError if the stored state is malformed."""
    try:
        return await cutover_state.get_control(await dependencies.accounts.open_account(owner))
    except MalformedValueError:
        detail = {"code": "account_cutover_state_unavailable", "retryable": True}
        raise UnavailableError("The account's cutover state is malformed", detail=detail) from None


async def get_deletion_status(dependencies: PrivacyDependencies, owner: Owner) -> pb.GetDeletionStatusResponse:
    """Reads only the fence, and so answers while it is closed."""
    try:
        row = await dependencies.documents.get(build_fence_path(owner.uid))
    except UnavailableError as error:
        raise UnavailableError("Could not read account deletion status. Please retry.") from error
    fence = Fence.from_row(row)
    requested_at = to_timestamp(DeletionMarker.from_row(row).requested_at) if row and fence.is_wiping else None
    return pb.GetDeletionStatusResponse(status=fence.status, pending_deletion=fence.is_wiping, wipe_at=requested_at)


async def get_app_settings(dependencies: PrivacyDependencies, owner: Owner) -> pb.GetAppSettingsResponse:
    profile = await profiles.get_profile(await dependencies.accounts.open_account(owner))
    return pb.GetAppSettingsResponse(
        onboarding=profile.onboarding,
        notifications=profile.notifications,
        mentor_frequency=profile.mentor_frequency,
        default_task_app=profile.preferences.default_task_app,
    )


async def update_onboarding(dependencies: PrivacyDependencies, owner: Owner, changes: Document) -> None:
    """Merge `changes` into the stored map, which may have keys that only Omi's backend uses."""

    async def apply_update(tx: AccountTransaction) -> None:
        profile = await profiles.get_profile(tx)
        await profiles.update_profile(tx, {"onboarding": profile.fields.get("onboarding", {}) | changes})

    await dependencies.accounts.run_transaction(owner, apply_update)


async def update_notification_settings(
    dependencies: PrivacyDependencies, owner: Owner, *, enabled: bool | None, frequency: int | None
) -> pb.NotificationSettings:
    """None leaves a setting unchanged."""
    requested = {"notifications_enabled": enabled, "frequency_level": frequency}
    changes = {name: value for name, value in requested.items() if value is not None}
    profile = await _update_gates(dependencies, owner, changes, rules.NOTIFICATION_FREQUENCY)
    return profile.notifications


async def set_mentor_frequency(dependencies: PrivacyDependencies, owner: Owner, frequency: int) -> None:
    """Raises FailedPreconditionError unless `frequency` is in `FREQUENCY_LEVELS`."""
    if frequency not in rules.FREQUENCY_LEVELS:
        raise FailedPreconditionError(f"Invalid frequency: {frequency}. Must be 0-5.")
    await _update_gates(dependencies, owner, {"frequency_level": frequency}, rules.MENTOR_FREQUENCY)


async def set_time_zone(dependencies: PrivacyDependencies, owner: Owner, name: str) -> None:
    """Raises InvalidArgumentError unless `name` is an IANA name."""
    fields = {"time_zone": rules.normalize_time_zone(name)}
    await dependencies.accounts.run_transaction(owner, lambda tx: profiles.update_profile(tx, fields))


async def set_default_task_app(dependencies: PrivacyDependencies, owner: Owner, app_key: str) -> None:
    """Repeating the current `app_key` keeps the time of the choice, so that no pending export is dropped."""

    async def apply_choice(tx: AccountTransaction) -> None:
        profile = await profiles.get_profile(tx)
        if profile.preferences.default_task_app != app_key:
            await profiles.update_profile(
                tx, {rules.DEFAULT_TASK_APP: app_key, rules.DEFAULT_TASK_APP_CHOSEN_AT: tx.now}
            )

    await dependencies.accounts.run_transaction(owner, apply_choice)


async def _update_gates(
    dependencies: PrivacyDependencies, owner: Owner, changes: Document, frequency_field: str
) -> rules.Profile:
    async def apply_update(tx: AccountTransaction) -> rules.Profile:
        profile = await profiles.get_profile(tx)
        return await profiles.update_profile(tx, profile.build_gate_update(changes, frequency_field))

    return await dependencies.accounts.run_transaction(owner, apply_update)
