"""Creates a conversation, and waits for it to be processed."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import conversation_pb2 as pb
from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest, CreateFromTextRequest
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import (
    CommitHook,
    retry_stale_reads,
    save_conversation,
    stage_conversation,
    update_conversation,
)
from afterword.conversations.app.processing import enqueue_fallback_processing, enqueue_processing, process_and_wait
from afterword.conversations.app.successors import LineageReader
from afterword.conversations.domain import intake
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.processing import mark_processing_pending
from afterword.conversations.storage import imports, tombstones


@dataclass(frozen=True)
class CreationResult:
    conversation_id: str
    status: pb.ConversationStatus.ValueType
    is_discarded: bool
    is_replay: bool
    """The `client_session_id` had already been used, so nothing was stored."""
    successor_ids: Sequence[str] = ()
    """For a replay after a merge or split, the live conversations that have the session's segments."""
    model_failed: bool = False


class _InsertResult(NamedTuple):
    live_aggregates: list[ConversationAggregate]
    """The inserted conversation, or for a replay those that have the session's segments."""
    is_replay: bool


async def create_from_segments(
    dependencies: ConversationDependencies, owner: Owner, request: CreateFromSegmentsRequest
) -> CreationResult:
    """Idempotent by `client_session_id`. Raises InvalidArgumentError."""
    aggregate = await asyncio.to_thread(
        intake.build_from_segments, request, dependencies.clock(), iterate_cooperatively_on_thread
    )
    return await _create_conversation(dependencies, owner, aggregate, restore_deleted=request.restore_deleted)


async def create_from_text(
    dependencies: ConversationDependencies, owner: Owner, request: CreateFromTextRequest
) -> CreationResult:
    """Raises InvalidArgumentError."""
    aggregate = intake.build_from_text(request, dependencies.clock())
    return await _create_conversation(dependencies, owner, aggregate, restore_deleted=False)


async def insert_conversation(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    lineage: LineageReader,
    on_commit: CommitHook | None = None,
) -> None:
    """Save `aggregate` in place of any tombstone with its id. Raises StaleReadError if a row in `lineage` changed."""
    draft = await stage_conversation(dependencies, account, aggregate)

    async def apply_insert(tx: AccountTransaction) -> None:
        await lineage.require_unchanged(tx)
        rows = await lineage.get_rows(aggregate.id)
        if rows.tombstone:
            tombstones.delete_tombstone(tx, rows.tombstone)
        save_conversation(tx, draft, aggregate)
        await enqueue_fallback_processing(tx, aggregate)
        if on_commit:
            await on_commit(tx, aggregate)

    await dependencies.accounts.run_transaction(account.owner, apply_insert)


async def _create_conversation(
    dependencies: ConversationDependencies, owner: Owner, submitted: ConversationAggregate, *, restore_deleted: bool
) -> CreationResult:
    account = await dependencies.accounts.open_account(owner)
    live_aggregates, is_replay = await retry_stale_reads(
        lambda: _insert_unless_replay(dependencies, account, submitted, restore_deleted)
    )
    current = await _complete_processing(dependencies, account, live_aggregates[0]) if live_aggregates else None
    if current is None:  # The owner deleted it, before this replay or during processing.
        return CreationResult(submitted.id, pb.CONVERSATION_STATUS_COMPLETED, is_discarded=True, is_replay=is_replay)
    is_pending = current.workings.pending_reading == PENDING_READING_ALL
    return CreationResult(
        conversation_id=current.id,
        status=pb.CONVERSATION_STATUS_PROCESSING if is_pending else current.conversation.status,
        is_discarded=current.conversation.discarded,
        is_replay=is_replay,
        successor_ids=[aggregate.id for aggregate in live_aggregates if is_replay and aggregate.ancestor_ids],
        model_failed=current.conversation.model_failed,
    )


async def _insert_unless_replay(
    dependencies: ConversationDependencies, account: Account, submitted: ConversationAggregate, restore_deleted: bool
) -> _InsertResult:
    """With `restore_deleted`, a replay inserts the segments that the owner has deleted since."""
    lineage = LineageReader(dependencies, account)
    source_id = await _find_session_conversation_id(account, lineage, submitted)
    successors = await lineage.find_successors(source_id)
    if not successors:
        await insert_conversation(dependencies, account, submitted, lineage)
        return _InsertResult([submitted], is_replay=False)

    live_aggregates = [successor.aggregate for successor in successors if successor.is_live]
    can_restore = restore_deleted and len(live_aggregates) < len(successors)
    missing_segments = intake.list_missing_segments(submitted, live_aggregates) if can_restore else []
    if not missing_segments:
        return _InsertResult(live_aggregates, is_replay=True)

    restored = replace(submitted.copy(), segments=missing_segments)
    restored.workings.restored_at.FromDatetime(account.now)
    on_commit: CommitHook | None = None
    if live_aggregates:  # The source's tombstone must still resolve to them, so this becomes one more successor.
        restored.conversation.id = str(uuid.uuid4())
        on_commit = partial(_add_successor, source_id)
        if source_id in live_aggregates[0].ancestor_ids:  # Otherwise it is an alias, which no descent names.
            restored.workings.descents.add(conversation_id=source_id)
    await insert_conversation(dependencies, account, restored, lineage, on_commit)
    return _InsertResult([restored], is_replay=False)


async def _find_session_conversation_id(
    account: Account, lineage: LineageReader, submitted: ConversationAggregate
) -> str:
    """`submitted.id`, unless only an account that this one was restored from has used the session id."""
    if submitted.client_session_id and (await lineage.get_rows(submitted.id)).is_unused:
        for user_id in await imports.get_origin_user_ids(account):
            conversation_id = intake.derive_conversation_id(user_id, submitted.client_session_id)
            if await lineage.find_successors(conversation_id):
                return conversation_id
    return submitted.id


async def _add_successor(source_id: str, tx: AccountTransaction, successor: ConversationAggregate) -> None:
    await tombstones.add_result_id(tx, source_id, successor.id)


async def _complete_processing(
    dependencies: ConversationDependencies, account: Account, aggregate: ConversationAggregate
) -> ConversationAggregate | None:
    """Run any pending processing, and return the result. None if the conversation is deleted meanwhile."""
    is_processing = aggregate.conversation.status == pb.CONVERSATION_STATUS_PROCESSING
    is_abandoned_by_omi = is_processing and aggregate.is_readable and not aggregate.workings.pending_reading
    if is_abandoned_by_omi:
        aggregate = await update_conversation(
            dependencies, account.owner, aggregate.id, mark_processing_pending, enqueue_processing
        )
    if aggregate.workings.pending_reading:
        return await process_and_wait(dependencies, account, aggregate.id)
    return aggregate
