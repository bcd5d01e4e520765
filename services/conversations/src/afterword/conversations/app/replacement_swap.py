"""Computes the results of a merge or split, stages them, and swaps them for the sources in one commit."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from afterword.api.conversations.v1 import merge_service_pb2 as pb
from afterword.api.conversations.v1.events_pb2 import ConversationsReplaced
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.background.tasks import gather_with_limit
from afterword.common.blobs import BlobNotFoundError
from afterword.common.errors import MalformedValueError, TooLargeError
from afterword.conversations.app import cleanup, replacement_staging
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import require_unchanged, save_conversation, stage_conversation
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk
from afterword.conversations.domain.merge import merge_conversations
from afterword.conversations.domain.replacement import ReplacementOutcome, sort_chronologically
from afterword.conversations.domain.split import ConversationSplitter
from afterword.conversations.storage import conversations, replacements, shares, tombstones
from afterword.conversations.storage.conversations import StoredConversation
from afterword.conversations.storage.overflow import DocumentDraft

MAX_CONCURRENT_LISTINGS = 8


class SwapOutcome(Enum):
    COMMITTED = auto()
    ABORTED = auto()
    """The swap is no longer possible, and the replacement must be abandoned."""


@dataclass(frozen=True)
class _StagedSwap:
    plan: pb.Replacement
    sources: list[StoredConversation]
    chunks_by_source_id: Mapping[str, list[Chunk]]
    results: list[ConversationAggregate]
    result_drafts: list[DocumentDraft]


async def attempt_swap(dependencies: ConversationDependencies, account: Account, plan: pb.Replacement) -> SwapOutcome:
    """Aborts if a source was deleted or locked since admission. Raises StaleReadError if one is edited meanwhile."""
    loaded = await dependencies.conversations.get_conversations(account, plan.source_ids)
    sources = [source for source in loaded if source and _is_replaceable(source.aggregate, plan)]
    if len(sources) < len(plan.source_ids):
        return SwapOutcome.ABORTED
    apply_swap = partial(_apply_swap, dependencies, await _stage_swap(dependencies, account, plan, sources))
    try:
        return await dependencies.accounts.run_transaction(account.owner, partial(apply_swap, soft_delete=False))
    except TooLargeError:  # The commit size limit counts deleted rows, so leave their deletion to the cleanup job.
        return await dependencies.accounts.run_transaction(account.owner, partial(apply_swap, soft_delete=True))


def _is_replaceable(source: ConversationAggregate, plan: pb.Replacement) -> bool:
    conversation = source.conversation
    return source.is_readable and conversation.replacement_id == plan.id and not conversation.is_locked


async def _stage_swap(
    dependencies: ConversationDependencies, account: Account, plan: pb.Replacement, sources: list[StoredConversation]
) -> _StagedSwap:
    aggregates = sort_chronologically(source.aggregate for source in sources)
    source_ids = [aggregate.id for aggregate in aggregates]
    list_chunks = partial(dependencies.audio.list_chunks, account)
    list_collections = partial(replacement_staging.list_nested_collections, dependencies, account)
    chunk_lists, collection_lists = await asyncio.gather(
        gather_with_limit(MAX_CONCURRENT_LISTINGS, map(list_chunks, aggregates)),
        gather_with_limit(MAX_CONCURRENT_LISTINGS, map(list_collections, source_ids)),
    )
    chunks_by_source_id = dict(zip(source_ids, chunk_lists, strict=True))
    collections_by_source_id = dict(zip(source_ids, collection_lists, strict=True))
    outcome = await _compute_outcome(dependencies, account, plan, aggregates, chunks_by_source_id)
    await replacement_staging.stage_attachments(dependencies, account, collections_by_source_id, outcome)
    drafts = [await stage_conversation(dependencies, account, result) for result in outcome.results]
    return _StagedSwap(plan, sources, chunks_by_source_id, outcome.results, drafts)


async def _compute_outcome(
    dependencies: ConversationDependencies,
    account: Account,
    plan: pb.Replacement,
    sources: Sequence[ConversationAggregate],
    chunks_by_source_id: Mapping[str, list[Chunk]],
) -> ReplacementOutcome:
    is_merge = not plan.segment_id
    if is_merge:
        return await asyncio.to_thread(
            merge_conversations,
            plan,
            sources,
            chunks_by_source_id,
            account.uid,
            account.now,
            iterate_cooperatively_on_thread,
        )
    source = sources[0]
    splitter = ConversationSplitter(plan, source, chunks_by_source_id[source.id])
    pcm_by_name = {}
    for chunk in splitter.list_boundary_chunks():
        with suppress(BlobNotFoundError, MalformedValueError):
            pcm_by_name[chunk.name] = await dependencies.audio.read_pcm(account, source.id, chunk)
    return await asyncio.to_thread(splitter.build_outcome, pcm_by_name, account.uid, account.now)


async def _apply_swap(
    dependencies: ConversationDependencies, swap: _StagedSwap, tx: AccountTransaction, *, soft_delete: bool
) -> SwapOutcome:
    plan = swap.plan
    result_tombstone_paths = [tombstones.build_tombstone_path(tx, result_id) for result_id in plan.result_ids]
    source_paths = [source.row.path for source in swap.sources]
    await tx.get_many([*result_tombstone_paths, *source_paths])  # Prefetches for both checks in one round trip.
    if any(await tx.get_many(result_tombstone_paths)):  # A result id was deleted in advance, with its staged data.
        return SwapOutcome.ABORTED
    await require_unchanged(tx, swap.sources)

    delete_source_row = conversations.soft_delete_row if soft_delete else conversations.delete_row
    for source in swap.sources:
        chunk_names = (chunk.name for chunk in swap.chunks_by_source_id[source.aggregate.id])
        delete_source_row(tx, source.row)
        tombstones.save_replaced(tx, source.row, plan.result_ids, chunk_names)
        shares.delete_share(tx, source.aggregate.id)
    for result, draft in zip(swap.results, swap.result_drafts, strict=True):
        save_conversation(tx, draft, result)
        await shares.sync_share(tx, result.conversation)
        await cleanup.enqueue_relocation(tx, result)

    lender_ids = {lender_id for source in swap.sources for lender_id in source.aggregate.lender_ids}
    cleanup.enqueue_cleanup(tx, [*plan.source_ids, *sorted(lender_ids)])
    cleanup.enqueue_delayed_cleanups(tx, plan.source_ids)
    cleanup.enqueue_vector_deletion(dependencies, tx, plan.source_ids)
    tx.publish(ConversationsReplaced(source_ids=plan.source_ids, result_ids=plan.result_ids))
    replacements.save_state(tx, plan, pb.REPLACEMENT_STATE_SWAPPED)
    return SwapOutcome.COMMITTED
