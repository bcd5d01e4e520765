"""The stored state of merges and splits."""

from copy import deepcopy
from datetime import timedelta

from afterword.api.conversations.v1.merge_service_pb2 import (
    REPLACEMENT_STATE_ABANDONED,
    REPLACEMENT_STATE_FINISHED,
    Replacement,
    ReplacementState,
)
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.store import Expiry

COLLECTION = "conversation_replacements"
EXPIRY = Expiry(COLLECTION, "expires_at")
FINAL_STATE_TTL = timedelta(days=7)


async def get_replacement(account: Account, replacement_id: str) -> Replacement | None:
    row = await account.get(account.build_path(COLLECTION, replacement_id))
    return storage_codec.decode(Replacement, row.data) if row else None


def save_replacement(tx: AccountTransaction, replacement: Replacement) -> None:
    tx.put(tx.build_path(COLLECTION, replacement.id), storage_codec.encode(replacement))


def save_state(tx: AccountTransaction, replacement: Replacement, state: ReplacementState.ValueType) -> None:
    """Save a copy of `replacement` in `state`, so that a retried transaction sees the argument unchanged."""
    updated = deepcopy(replacement)
    updated.state = state
    if state in (REPLACEMENT_STATE_FINISHED, REPLACEMENT_STATE_ABANDONED):
        updated.expires_at.FromDatetime(tx.now + FINAL_STATE_TTL)
    save_replacement(tx, updated)
