"""Follows tombstones from a conversation id to the conversations that have its segments, or had them last."""

from dataclasses import dataclass

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import UnavailableError
from afterword.common.store import Row
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import StaleReadError
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import tombstones
from afterword.conversations.storage.conversations import StoredConversation, list_versions
from afterword.conversations.storage.schema import is_live
from afterword.conversations.storage.tombstones import ConversationRows


@dataclass(frozen=True)
class Successor:
    aggregate: ConversationAggregate
    """For a deleted conversation, only its id and lineage."""
    is_live: bool


class LineageReader:
    """Reads each row and tombstone once, and can check in a transaction that none has changed since."""

    def __init__(self, dependencies: ConversationDependencies, account: Account) -> None:
        self._dependencies = dependencies
        self._account = account
        self._rows: dict[str, ConversationRows] = {}
        self._successors: dict[str, Successor | None] = {}

    async def get_rows(self, conversation_id: str) -> ConversationRows:
        if conversation_id not in self._rows:
            self._rows[conversation_id] = await tombstones.get_conversation_rows(self._account, conversation_id)
        return self._rows[conversation_id]

    async def list_reachable_ids(self, conversation_id: str) -> list[str]:
        """`conversation_id` and every id that replaced it, directly or not, in chronological order."""
        visited_ids: dict[str, None] = {}
        stack = [conversation_id]
        while stack:
            current_id = stack.pop()
            if current_id not in visited_ids:
                visited_ids[current_id] = None
                rows = await self.get_rows(current_id)
                stack += reversed(rows.result_ids)
        return list(visited_ids)

    async def find_successors(self, conversation_id: str) -> list[Successor]:
        """The conversation itself unless it was replaced. Empty for an unknown id."""
        loaded = [
            await self._get_successor(reached_id) for reached_id in await self.list_reachable_ids(conversation_id)
        ]
        successors = [successor for successor in loaded if successor]
        # After a merge and a split, a reachable conversation may have no segment of this one.
        descendants = [successor for successor in successors if conversation_id in successor.aggregate.ancestor_ids]
        return descendants or successors

    async def require_unchanged(self, tx: AccountTransaction) -> None:
        """Raises StaleReadError."""
        current_rows = await tombstones.list_conversation_rows(tx, list(self._rows))
        if list(map(list_versions, current_rows)) != list(map(list_versions, self._rows.values())):
            raise StaleReadError

    async def _get_successor(self, conversation_id: str) -> Successor | None:
        if conversation_id not in self._successors:
            self._successors[conversation_id] = await self._load_successor(await self.get_rows(conversation_id))
        return self._successors[conversation_id]

    async def _load_successor(self, rows: ConversationRows) -> Successor | None:
        """None for a replaced or unknown conversation."""
        if is_live(rows.row):
            stored = await load_live_row(self._dependencies, self._account, rows.row)
            return Successor(stored.aggregate, is_live=True)
        if rows.result_ids:
            return None
        if rows.tombstone:
            lineage = await tombstones.load_lineage(self._account, self._dependencies.overflow, rows.tombstone)
            return Successor(lineage, is_live=False)
        return Successor(ConversationAggregate(Conversation(id=rows.row.id), []), is_live=False) if rows.row else None


async def load_live_row(
    dependencies: ConversationDependencies, account: Account, row: Row | None
) -> StoredConversation:
    """Raises UnavailableError if `row`, which was live when it was read, is deleted before its blob is read."""
    stored = await dependencies.conversations.load_row(account, row)
    if stored is None:
        raise UnavailableError("The conversation changed while it was being read")
    return stored
