"""Audio chunks that Omi's backend stored under a conversation after a merge or split had listed its audio."""

from collections import defaultdict
from collections.abc import Sequence

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import NotFoundError, UnavailableError
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import CommitHook, update_conversation
from afterword.conversations.app.successors import LineageReader, Successor
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk
from afterword.conversations.domain.replacement import assign_audio
from afterword.conversations.domain.timeline import to_epoch_seconds
from afterword.conversations.storage import tombstones


async def assign_to_successors(
    dependencies: ConversationDependencies,
    account: Account,
    source_id: str,
    chunks: Sequence[Chunk],
    on_commit: CommitHook,
) -> None:
    """Make the live successors of `source_id` reference `chunks`, except for those that belong to a deleted part."""
    successors = await LineageReader(dependencies, account).find_successors(source_id)
    chunks_by_successor_id = defaultdict(list)
    for chunk in chunks:
        if target := _select_successor(chunk, successors):
            chunks_by_successor_id[target.id].append(chunk)
    for successor in successors:
        if successor_chunks := chunks_by_successor_id.get(successor.aggregate.id):
            await _add_references(dependencies, account, successor.aggregate, successor_chunks, on_commit)


def _select_successor(chunk: Chunk, successors: Sequence[Successor]) -> ConversationAggregate | None:
    """The last live successor to start before `chunk`. If any successor is deleted, it must also end after `chunk`."""
    live_aggregates = [successor.aggregate for successor in successors if successor.is_live]
    live_aggregates.sort(key=lambda aggregate: aggregate.start_time)
    started = [aggregate for aggregate in live_aggregates if aggregate.start_time <= chunk.timestamp]
    if len(live_aggregates) == len(successors):
        return started[-1] if started else next(iter(live_aggregates), None)
    covering = [
        aggregate for aggregate in started if chunk.timestamp < to_epoch_seconds(aggregate.conversation.finished_at)
    ]
    return covering[-1] if covering else None


async def _add_references(
    dependencies: ConversationDependencies,
    account: Account,
    successor: ConversationAggregate,
    chunks: Sequence[Chunk],
    on_commit: CommitHook,
) -> None:
    """Raises UnavailableError if `successor` or the source's tombstone changed, so that the cleanup job restarts."""
    existing_chunks = await dependencies.audio.list_chunks(account, successor)
    digests = {tombstones.compute_chunk_digest(chunk.name) for chunk in chunks}

    def reassign_audio(aggregate: ConversationAggregate) -> None:
        conversation = aggregate.conversation
        has_same_files = conversation.audio_files == successor.conversation.audio_files
        has_same_references = aggregate.workings.loans == successor.workings.loans
        if not (aggregate.is_readable and has_same_files and has_same_references):
            raise UnavailableError("The successor's audio changed or cannot be read")
        del conversation.audio_files[:]
        del aggregate.workings.loans[:]
        assign_audio(aggregate, [*existing_chunks, *chunks], account.uid)
        conversation.ClearField("conversation_audio")
        conversation.private_cloud_sync_enabled = True

    async def record_digests(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
        tombstone = await tombstones.get_tombstone(tx, chunks[0].stored_conversation_id)
        transferred_digests = tombstones.decode_chunk_digests(tombstone)
        if tombstone is None or transferred_digests is None or transferred_digests & digests:
            raise UnavailableError("The source's tombstone changed")
        tombstones.save_chunk_digests(tx, tombstone, transferred_digests | digests)
        await on_commit(tx, aggregate)

    try:
        await update_conversation(dependencies, account.owner, successor.id, reassign_audio, record_digests)
    except NotFoundError:
        raise UnavailableError("The successor was deleted or replaced") from None
