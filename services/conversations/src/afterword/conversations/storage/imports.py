"""The user ids of the accounts whose exports were restored into this one.

A session's conversation id derives from the user id, so these ids find a restored session's conversation.
"""

from collections.abc import Iterable

from afterword.common.accounts.transaction import Account, AccountTransaction

COLLECTION = "conversation_imports"
MAX_USER_IDS = 50
_DOCUMENT_ID = "origins"


async def get_origin_user_ids(account: Account) -> list[str]:
    row = await account.get(account.build_path(COLLECTION, _DOCUMENT_ID))
    return list(row.data["user_ids"]) if row else []


async def add_origin_user_ids(tx: AccountTransaction, user_ids: Iterable[str]) -> None:
    """Keeps the `MAX_USER_IDS` most recently added."""
    known_ids = await get_origin_user_ids(tx)
    if new_ids := sorted(set(user_ids) - {tx.uid, *known_ids}):
        tx.put(tx.build_path(COLLECTION, _DOCUMENT_ID), {"user_ids": [*known_ids, *new_ids][-MAX_USER_IDS:]})
