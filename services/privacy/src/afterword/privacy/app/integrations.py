"""Apps that an operator registers, and each user's consent to them.

A consent references a registration, so an app that reuses a removed app's id does not inherit its users.
"""

import hmac
import secrets
import uuid
from collections.abc import Sequence
from dataclasses import replace

from afterword.api.common.v1.owner_pb2 import SURFACE_INTEGRATION, Owner
from afterword.api.privacy.v1.integration_service_pb2 import Capability
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.codec import get_enum_names
from afterword.common.errors import FailedPreconditionError, NotFoundError, PermissionDeniedError
from afterword.common.store import Transaction, run_transaction
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.keys import hash_secret
from afterword.privacy.storage import integrations
from afterword.privacy.storage.integrations import Consent, IntegrationApp

KEY_PREFIX = "sk_"
CAPABILITY_NAMES = get_enum_names(Capability.DESCRIPTOR)
READ_RESTRICTED = CAPABILITY_NAMES[Capability.CAPABILITY_READ_RESTRICTED]
APP_NOT_FOUND_MESSAGE = "App not found"
INVALID_KEY_MESSAGE_BY_CAPABILITY = {
    Capability.CAPABILITY_READ_MEMORIES: "Invalid integrationAPI key",
    Capability.CAPABILITY_CREATE_MEMORIES: "Invalid integrationAPI key",
    Capability.CAPABILITY_CREATE_CONVERSATIONS: "Invalid integration API key",
}
"""The released routes spell this error in three ways."""


async def register_integration(
    dependencies: PrivacyDependencies, app_id: str, capabilities: Sequence[Capability.ValueType]
) -> str:
    """Returns the app's new key. Registering an app again replaces its key and keeps its consents."""
    key = KEY_PREFIX + secrets.token_hex(16)
    capability_names = [CAPABILITY_NAMES[capability] for capability in capabilities]

    async def apply_registration(tx: Transaction) -> None:
        previous = await integrations.find_app(tx, app_id)
        registration = previous.registration if previous and previous.registration else uuid.uuid4().hex
        integrations.save_app(tx, app_id, IntegrationApp(hash_secret(key), capability_names, registration))

    await run_transaction(dependencies.documents, apply_registration)
    return key


async def remove_integration(dependencies: PrivacyDependencies, app_id: str) -> None:
    """Keeps the key's hash, so that a caller with that key gets NotFoundError rather than PermissionDeniedError."""

    async def apply_removal(tx: Transaction) -> None:
        app = await integrations.find_app(tx, app_id)
        if app is None:
            raise NotFoundError(APP_NOT_FOUND_MESSAGE)
        integrations.save_app(tx, app_id, replace(app, registration=None))

    await run_transaction(dependencies.documents, apply_removal)


async def set_integration_enabled(
    dependencies: PrivacyDependencies, owner: Owner, app_id: str, *, enabled: bool, restricted_access: bool
) -> None:
    """`restricted_access` is stored with the consent, so a capability added later widens no existing consent."""

    async def apply_consent(tx: AccountTransaction) -> None:
        app = await integrations.find_app(tx, app_id)
        if app is None or not app.registration:
            raise NotFoundError(APP_NOT_FOUND_MESSAGE)
        if not enabled:
            integrations.delete_consent(tx, app_id)
            return
        if restricted_access and READ_RESTRICTED not in app.capabilities:
            raise FailedPreconditionError(
                f"restricted_access requires an app registered with the capability {READ_RESTRICTED}"
            )
        integrations.save_consent(tx, app_id, Consent(app.registration, tx.now, restricted_access))

    await dependencies.accounts.run_transaction(owner, apply_consent)


async def authenticate_integration(
    dependencies: PrivacyDependencies, app_id: str, key: str, uid: str, capability: Capability.ValueType
) -> Owner:
    """Returns the owner that the app acts as.

    Raises PermissionDeniedError for a wrong `key` or a missing consent or `capability`, and NotFoundError if the app
    was removed.
    """
    app, consent = await integrations.find_app_and_consent(dependencies.documents, app_id, uid)
    if app is None or not hmac.compare_digest(app.hashed_key, hash_secret(key)):
        raise PermissionDeniedError(INVALID_KEY_MESSAGE_BY_CAPABILITY.get(capability, "Invalid API key"))
    if not app.registration:
        raise NotFoundError(APP_NOT_FOUND_MESSAGE)
    if consent is None or consent.registration != app.registration:
        raise PermissionDeniedError("App is not enabled for this user")
    capability_name = CAPABILITY_NAMES[capability]
    if capability_name not in app.capabilities:
        raise PermissionDeniedError(f"App does not have the capability to {capability_name.replace('_', ' ')}")
    owner = Owner(
        uid=uid,
        surface=SURFACE_INTEGRATION,
        app_id=app_id,
        restricted_access=READ_RESTRICTED in app.capabilities and consent.restricted_access,
    )
    owner.credential_issued_at.FromDatetime(consent.enabled_at)
    await dependencies.accounts.open_account(owner)
    return owner
