"""Starts a merge or a split: one commit marks the sources, saves the plan and enqueues the job."""

import uuid
from collections.abc import Sequence

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import merge_service_pb2 as pb
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.conversations.app import job_kinds
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import (
    StaleReadError,
    require_unchanged,
    retry_stale_reads,
    update_conversation,
)
from afterword.conversations.domain import replacement
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import conversations, replacements
from afterword.conversations.storage.conversations import StoredConversation
from afterword.conversations.storage.overflow import measure_document

MAX_MARKABLE_BYTES = 900_000
"""A larger historical row is too close to the store's size limit to add the `merging` mark to."""


async def start_merge(
    dependencies: ConversationDependencies, owner: Owner, request: pb.MergeConversationsRequest
) -> tuple[pb.Replacement, str | None]:
    """Returns the plan, and any warning about long gaps. Raises NotFoundError or FailedPreconditionError."""
    replacement.validate_source_ids(request.conversation_ids)
    plan = _build_plan(request, request.conversation_ids, result_count=1)
    plan.timeline = request.timeline
    sources = await retry_stale_reads(lambda: _admit_plan(dependencies, owner, plan, "merge"))
    return plan, replacement.build_gap_warning(sources)


async def start_split(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SplitConversationRequest
) -> pb.Replacement:
    """Returns the plan. Raises NotFoundError or FailedPreconditionError."""
    plan = _build_plan(request, [request.conversation_id], result_count=2)
    plan.segment_id = request.segment_id
    await retry_stale_reads(lambda: _admit_plan(dependencies, owner, plan, "split"))
    return plan


def _build_plan(
    request: pb.MergeConversationsRequest | pb.SplitConversationRequest, source_ids: Sequence[str], result_count: int
) -> pb.Replacement:
    return pb.Replacement(
        id=uuid.uuid4().hex,
        source_ids=source_ids,
        result_ids=[str(uuid.uuid4()) for _ in range(result_count)],
        reprocess=request.reprocess or not request.HasField("reprocess"),
        state=pb.REPLACEMENT_STATE_ADMITTED,
    )


async def _admit_plan(
    dependencies: ConversationDependencies, owner: Owner, plan: pb.Replacement, operation: replacement.Operation
) -> list[ConversationAggregate]:
    """Returns the sources. Raises StaleReadError if one changes before the commit."""
    account = await dependencies.accounts.open_account(owner)
    sources = await _load_sources(dependencies, account, plan.source_ids, operation)
    aggregates = [source.aggregate for source in sources]
    replacement.validate_sources(aggregates, operation)
    if operation == "split":
        replacement.find_split_index(aggregates[0], plan.segment_id)  # Only validates `segment_id`.
    if oversized_ids := [
        source.aggregate.id for source in sources if measure_document(source.row.data) > MAX_MARKABLE_BYTES
    ]:
        for source_id in oversized_ids:  # Saving a row moves its large fields to an overflow blob.
            await update_conversation(dependencies, owner, source_id, lambda _: None)
        raise StaleReadError

    async def apply_admission(tx: AccountTransaction) -> None:
        await require_unchanged(tx, sources)
        for source in sources:
            conversations.mark_merging(tx, source.row, plan.id)
        plan.admitted_at.FromDatetime(tx.now)
        replacements.save_replacement(tx, plan)
        tx.enqueue_job(job_kinds.RUN_REPLACEMENT, {"replacement_id": plan.id}, key=plan.id)

    await dependencies.accounts.run_transaction(owner, apply_admission)
    return aggregates


async def _load_sources(
    dependencies: ConversationDependencies,
    account: Account,
    source_ids: Sequence[str],
    operation: replacement.Operation,
) -> list[StoredConversation]:
    rows = await conversations.get_rows(account, source_ids)
    for source_id, row in zip(source_ids, rows, strict=True):
        if row is None:
            raise NotFoundError(f"Conversation {source_id} not found")
    sources = []
    for row in rows:
        source = await dependencies.conversations.load_row(account, row)
        if source is None:
            raise FailedPreconditionError(f"Cannot {operation} a deleted conversation.")
        sources.append(source)
    return sources
