"""Keeps memories and tasks in sync with a conversation through processing, merge, split and deletion.

Every event and every SyncSource call fetches the conversation's current state and reconciles the data derived from
it. A mark row for each conversation records the applied revision, or that a successor replaced the conversation,
so a late, repeated or concurrent event changes nothing.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Protocol

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.events_pb2 import ConversationDeleted, ConversationProcessed, ConversationsReplaced
from afterword.common.accounts.transaction import Account, AccountStore, AccountTransaction
from afterword.common.store import Row

if TYPE_CHECKING:
    from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceAsyncStub

type CitationKey = tuple[str, tuple[str, ...]]
"""A conversation id and the segment ids cited in it."""
CITATION_BATCH_SIZE = 10_000


def get_marks_collection(service: str) -> str:
    return f"{service}_source_marks"


class _SupersededError(Exception):
    """A later revision or a successor took the mark, and its update performs the remaining work."""


@dataclass(frozen=True)
class SourceUpdate:
    """One revision of a conversation, for a SourceSyncTarget to apply."""

    owner: Owner
    source: pb.Source
    moves: dict[CitationKey, pb.CitationMove]
    """Citations of ancestors that now belong to this conversation. A sibling's update moves any others."""
    _accounts: AccountStore
    _mark_path: str

    async def run_transaction[T](self, attempt: Callable[[AccountTransaction], Awaitable[T]]) -> T:
        """Run an account transaction that commits only while this update is the latest. It may be called repeatedly."""

        async def run_if_latest(tx: AccountTransaction) -> T:
            mark = await tx.get(self._mark_path)
            if not mark or mark.data.get("replaced") or mark.data["revision"] != self.source.revision:
                raise _SupersededError
            return await attempt(tx)

        return await self._accounts.run_transaction(self.owner, run_if_latest)


class SourceSyncTarget(Protocol):
    async def list_citations(self, account: Account, conversation_ids: Sequence[str]) -> Iterable[CitationKey]:
        """Return every citation of `conversation_ids` that the service stores."""

    async def apply_update(self, update: SourceUpdate) -> None:
        """Apply `update.moves`; then, by `update.source.state`, apply its extraction and lock, or retract it.

        Must be idempotent: it may run again for the same revision, in whole or in part.
        """


@dataclass(frozen=True)
class ConversationSync:
    """Reconciles `target` with the conversations that `sources` serves."""

    accounts: AccountStore
    sources: SourceServiceAsyncStub
    marks_collection: str
    target: SourceSyncTarget

    async def handle_conversation_changed(
        self, owner: Owner, event: ConversationProcessed | ConversationDeleted
    ) -> None:
        await self._sync_conversation(owner, event.conversation_id)

    async def handle_conversations_replaced(self, owner: Owner, event: ConversationsReplaced) -> None:
        for conversation_id in event.result_ids:
            await self._sync_conversation(owner, conversation_id)

    async def sync_on_request(self, owner: Owner, conversation_id: str) -> None:
        """Sync with access to all of the account's data, whichever credential `owner` carries."""
        account = await self.accounts.open_account(owner)
        await self._sync_conversation(account.background_owner, conversation_id)

    async def _sync_conversation(self, owner: Owner, conversation_id: str) -> None:
        response = await self.sources.GetSource(pb.GetSourceRequest(owner=owner, conversation_id=conversation_id))
        source = response.source
        if source.state in (pb.SOURCE_STATE_REPLACED, pb.SOURCE_STATE_MISSING):
            return
        mark_path = await self.accounts.run_transaction(owner, partial(self._acquire_mark, source))
        if mark_path is None:
            return
        moves = await self._claim_citations(owner, source)
        update = SourceUpdate(owner, source, moves, self.accounts, mark_path)

        async def mark_applied(tx: AccountTransaction) -> None:
            tx.update(mark_path, {"applied": True})

        try:
            await self.target.apply_update(update)
            await update.run_transaction(mark_applied)
        except _SupersededError:
            # The caller needs the outcome on return, so apply the later revision too rather than wait for it.
            await self._sync_conversation(owner, conversation_id)

    async def _acquire_mark(self, source: pb.Source, tx: AccountTransaction) -> str | None:
        """Set the mark to `source.revision`, and mark the ancestors replaced so that nothing more derives from them.

        Returns the mark's path, or None if `source` is already applied or superseded.
        """
        mark_path = tx.build_path(self.marks_collection, source.conversation_id)
        mark = await tx.get(mark_path)
        if mark and _is_superseded(source, mark):
            return None
        if not mark or mark.data.get("replaced"):
            for ancestor_id in source.ancestor_ids:
                tx.put(tx.build_path(self.marks_collection, ancestor_id), {"replaced": True})
        tx.put(mark_path, {"revision": source.revision, "applied": False})
        return mark_path

    async def _claim_citations(self, owner: Owner, source: pb.Source) -> dict[CitationKey, pb.CitationMove]:
        if not source.ancestor_ids:
            return {}
        account = await self.accounts.open_account(owner)
        citation_keys = set(await self.target.list_citations(account, source.ancestor_ids))
        citations = [
            pb.Citation(conversation_id=ancestor_id, segment_ids=segment_ids)
            for ancestor_id, segment_ids in citation_keys
        ]
        moves: list[pb.CitationMove] = []
        for batch in batched(citations, CITATION_BATCH_SIZE):
            request = pb.ClaimCitationsRequest(owner=owner, conversation_id=source.conversation_id, citations=batch)
            response = await self.sources.ClaimCitations(request)
            moves += response.moves
        return {(move.old.conversation_id, tuple(move.old.segment_ids)): move for move in moves}


def _is_superseded(source: pb.Source, mark: Row) -> bool:
    if mark.data.get("replaced"):
        # Both values are commit times, so a later revision means that the owner restored the conversation.
        return source.revision <= mark.version
    marked_revision: int = mark.data["revision"]
    return marked_revision > source.revision or (marked_revision == source.revision and bool(mark.data["applied"]))
