"""The share index, which maps a shared conversation's id to its owner."""

from afterword.api.conversations.v1.conversation_pb2 import CONVERSATION_VISIBILITY_PRIVATE, Conversation
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Index, Reader
from afterword.conversations.domain.transcript import derive_id

COLLECTION = "shared_conversations"
BY_ACCOUNT_INDEX = Index(COLLECTION, equal=("uid",))
BY_CONVERSATION_INDEX = Index(COLLECTION, equal=("conversation_id",), order=("shared_at",))
MAX_ID_LENGTH = 1500


async def find_owner_uid(documents: Reader, conversation_id: str) -> str | None:
    """A restored export can give two accounts the same id. The link belongs to the one that shared it first."""
    rows = await documents.query(BY_CONVERSATION_INDEX.build_query("", conversation_id[:MAX_ID_LENGTH], limit=1))
    return rows[0].data["uid"] if rows else None


async def sync_share(tx: AccountTransaction, conversation: Conversation) -> None:
    """Create or delete the index row to match `conversation.visibility`."""
    path = _build_share_path(tx, conversation.id)
    if conversation.visibility == CONVERSATION_VISIBILITY_PRIVATE:
        tx.delete(path)
    elif not await tx.get(path):
        tx.put(path, {"uid": tx.uid, "conversation_id": conversation.id, "shared_at": tx.now})


def delete_share(tx: AccountTransaction, conversation_id: str) -> None:
    tx.delete(_build_share_path(tx, conversation_id))


def _build_share_path(account: Account, conversation_id: str) -> str:
    return f"{COLLECTION}/{derive_id(account.uid, conversation_id)}"
