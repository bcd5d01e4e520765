"""Corrects a segment's text, and removes the old text wherever it was copied."""

import asyncio
from collections.abc import Sequence
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.editing_service_pb2 import UpdateSegmentTextRequest
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively, iterate_cooperatively_on_thread
from afterword.common.store.batching import commit_in_batches
from afterword.conversations.app import cleanup
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import publish_change, update_conversation
from afterword.conversations.app.processing import enqueue_processing
from afterword.conversations.domain import edits
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.text_removal import RemovedText, diff_correction
from afterword.conversations.storage.legacy import provider_transcripts

LOCKED_MESSAGE = "Unlimited Plan Required to access this conversation."


async def correct_segment(
    dependencies: ConversationDependencies, owner: Owner, request: UpdateSegmentTextRequest
) -> None:
    """Provider transcripts change first, while the row still has the old text that a retry needs to compare with."""
    account = await dependencies.accounts.open_account(owner)
    original = (await dependencies.conversations.require_conversation(account, request.conversation_id)).aggregate
    original.require_unlocked(LOCKED_MESSAGE)
    original_index = edits.find_segment_index(original, request.segment_id)
    removed = await asyncio.to_thread(
        diff_correction, original, original_index, request.text, iterate_cooperatively_on_thread
    )
    if removed:
        await _remove_from_provider_transcripts(dependencies, account, original.id, removed)

    def set_text(aggregate: ConversationAggregate) -> None:
        aggregate.require_unlocked(LOCKED_MESSAGE)
        index = edits.find_segment_index(aggregate, request.segment_id)
        is_diff_current = aggregate.segments == original.segments
        current_removed = removed if is_diff_current else diff_correction(aggregate, index, request.text)
        edits.set_segment_text(aggregate, index, request.text, current_removed)

    async def propagate_correction(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
        if aggregate.workings.pending_reading:
            await enqueue_processing(tx, aggregate)
        else:
            await publish_change(tx, aggregate)
        if removed.terms:
            cleanup.enqueue_vector_deletion(dependencies, tx, [aggregate.id])

    await update_conversation(dependencies, owner, original.id, set_text, propagate_correction)


async def _remove_from_provider_transcripts(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, removed: RemovedText
) -> None:
    queries = (
        provider_transcripts.build_segments_query(account, conversation_id, collection)
        for collection in provider_transcripts.COLLECTIONS
    )
    rows = [row for collection_rows in await asyncio.gather(*map(account.scan, queries)) for row in collection_rows]
    paths = [
        row.path
        async for row in iterate_cooperatively(rows)
        if removed.is_present_in(provider_transcripts.get_text(row))
    ]

    async def apply_removal(batch: Sequence[str], tx: AccountTransaction) -> None:
        for row in filter(None, await tx.get_many(batch)):
            provider_transcripts.save_text(tx, row, removed.remove_sentences(provider_transcripts.get_text(row)))

    await commit_in_batches(
        paths, lambda batch: dependencies.accounts.run_transaction(account.owner, partial(apply_removal, batch))
    )
