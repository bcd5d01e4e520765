"""Create, list, revoke and authenticate API keys."""

import secrets
import uuid
from collections.abc import Sequence
from datetime import timedelta

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.key_service_pb2 import ApiKey, AuthenticateKeyResponse
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.errors import PermissionDeniedError, UnauthenticatedError
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.keys import INVALID_KEY_MESSAGE, KeyFamily, hash_secret, validate_key_name
from afterword.privacy.storage import keys

LAST_USED_UPDATE_INTERVAL = timedelta(minutes=5)


async def list_keys(dependencies: PrivacyDependencies, owner: Owner, family: KeyFamily) -> list[ApiKey]:
    """Newest first."""
    account = await dependencies.accounts.open_account(owner)
    return sorted(await keys.list_keys(account, family), key=lambda key: to_datetime(key.created_at), reverse=True)


async def create_key(
    dependencies: PrivacyDependencies, owner: Owner, family: KeyFamily, name: str, scopes: Sequence[str] | None
) -> ApiKey:
    """Returns the key with its secret, of which only a hash is stored. `scopes=None` selects the family's defaults."""
    secret = secrets.token_hex(16)

    async def apply_creation(tx: AccountTransaction) -> ApiKey:
        key = ApiKey(
            id=str(uuid.uuid4()),
            name=validate_key_name(name),
            key_prefix=family.abbreviate_key(secret),
            scopes=family.resolve_requested_scopes(scopes),
            app_id=family.app_id,
            key=family.prefix + secret,
        )
        key.created_at.FromDatetime(tx.now)
        await keys.save_key(tx, family, key, hash_secret(secret))
        return key

    return await dependencies.accounts.run_transaction(owner, apply_creation)


async def revoke_key(dependencies: PrivacyDependencies, owner: Owner, family: KeyFamily, key_id: str) -> None:
    """Idempotent. Does nothing if `key_id` belongs to another account."""
    await dependencies.accounts.run_transaction(owner, lambda tx: keys.delete_key(tx, family, key_id))


async def authenticate_key(
    dependencies: PrivacyDependencies, family: KeyFamily, raw_key: str, required_scope: str
) -> AuthenticateKeyResponse:
    """Raises UnauthenticatedError for an unknown `raw_key`, and PermissionDeniedError if it lacks `required_scope`."""
    stored_key = await keys.find_key(dependencies.documents, family, hash_secret(family.extract_secret(raw_key)))
    if not stored_key or not stored_key.uid:
        raise UnauthenticatedError(INVALID_KEY_MESSAGE)
    key = stored_key.key
    owner = Owner(
        uid=stored_key.uid,
        surface=family.surface,
        credential_issued_at=key.created_at,
        app_id=family.app_id,
        restricted_access=family.restricted_scope in key.scopes,
    )
    account = await dependencies.accounts.open_account(owner)
    memory_grant = await keys.get_memory_grant(account, stored_key)
    response = AuthenticateKeyResponse(owner=owner, key_id=key.id, scopes=key.scopes, memory_grant=memory_grant)
    if required_scope:
        _require_scope(family, response, required_scope)
    if account.now - to_datetime(key.last_used_at) >= LAST_USED_UPDATE_INTERVAL:
        await keys.update_last_used(dependencies.documents, stored_key, account.now)
    return response


def _require_scope(family: KeyFamily, key: AuthenticateKeyResponse, scope: str) -> None:
    if scope not in key.scopes:
        raise PermissionDeniedError(f"Insufficient permissions. Required scope: {scope}")
    if not family.is_scope_granted(scope, key.memory_grant):
        detail = {
            "enabled": False,
            "reason": "missing_app_key_scope_grant",
            "consumer": family.consumer,
            "archive_default_visible": False,
            "archive_capability": False,
            "app_id": family.app_id,
            "key_id": key.key_id,
        }
        raise PermissionDeniedError("The key has no grant for memories", detail=detail)
