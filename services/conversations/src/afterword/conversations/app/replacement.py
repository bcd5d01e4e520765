"""The state machine of an admitted merge or split.

ADMITTED ──▶ SWAPPED ──▶ FINISHED      One commit swaps the sources for the results. Nothing that is written before it
    └──────▶ ABANDONED                 is visible, and no step after it can fail permanently.

Every step reads the state from the store, so the job can run again after a crash at any point.
"""

import logging
from datetime import datetime, timedelta
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import merge_service_pb2 as pb
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.conversations.app import cleanup, job_kinds, notifications
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import retry_stale_reads
from afterword.conversations.app.processing import ExtractionFailedError, process_conversation
from afterword.conversations.app.replacement_swap import SwapOutcome, attempt_swap
from afterword.conversations.storage import conversations, replacements

MAX_FAILURES = 5
"""Crashes and errors before the swap. Lower than the job queue's limit, so that no source stays `merging`."""
MIN_OUTAGE_ATTEMPTS = 6
MAX_OUTAGE = timedelta(hours=1)
log = logging.getLogger(__name__)


async def run_replacement(
    dependencies: ConversationDependencies, owner: Owner, replacement_id: str, *, attempt: int, failure_count: int
) -> None:
    """Advance the replacement to a final state. `attempt` and `failure_count` are those of its job."""
    account = await dependencies.accounts.open_account(owner)
    plan = await replacements.get_replacement(account, replacement_id)
    if plan is None:
        return
    if plan.state == pb.REPLACEMENT_STATE_ADMITTED:
        is_exhausted = _is_retry_limit_reached(plan, account.now, attempt, failure_count)
        outcome = SwapOutcome.ABORTED if is_exhausted else await _swap_conversations(dependencies, account, plan)
        if outcome is SwapOutcome.ABORTED:
            await dependencies.accounts.run_transaction(owner, partial(_apply_abandonment, plan.id))
    for result_id in plan.result_ids:
        await _process_result(dependencies, owner, result_id)
    await dependencies.accounts.run_transaction(owner, partial(_apply_completion, plan.id))


def _is_retry_limit_reached(plan: pb.Replacement, now: datetime, attempt: int, failure_count: int) -> bool:
    """Outages are retried only for `MAX_OUTAGE`, because lists hide the sources while they are `merging`."""
    is_overdue = now - to_datetime(plan.admitted_at) > MAX_OUTAGE
    return failure_count >= MAX_FAILURES or (is_overdue and attempt > MIN_OUTAGE_ATTEMPTS)


async def _swap_conversations(
    dependencies: ConversationDependencies, account: Account, plan: pb.Replacement
) -> SwapOutcome:
    """An unexpected error aborts the swap. UnavailableError propagates, so that the job retries."""
    try:
        return await retry_stale_reads(lambda: attempt_swap(dependencies, account, plan))
    except UnavailableError, AccountClosedError:
        raise
    except Exception:
        log.exception("a merge or split failed", extra={"replacement_id": plan.id})
        return SwapOutcome.ABORTED


async def _process_result(dependencies: ConversationDependencies, owner: Owner, result_id: str) -> None:
    """A failed extraction is retried by a separate job, so that it does not delay the `merge_completed` push."""

    async def enqueue_retry(tx: AccountTransaction) -> None:
        tx.enqueue_job(job_kinds.PROCESS_CONVERSATION, {"conversation_id": result_id}, key=result_id)

    try:
        await process_conversation(dependencies, owner, result_id)
    except ExtractionFailedError:
        await dependencies.accounts.run_transaction(owner, enqueue_retry)


async def _apply_abandonment(replacement_id: str, tx: AccountTransaction) -> None:
    plan = await replacements.get_replacement(tx, replacement_id)
    if plan is None or plan.state != pb.REPLACEMENT_STATE_ADMITTED:
        return
    for row in filter(None, await conversations.get_rows(tx, plan.source_ids)):
        conversations.unmark_merging(tx, row, plan.id)
    cleanup.enqueue_cleanup(tx, plan.result_ids)
    notifications.publish_merge_failed(tx, plan)
    replacements.save_state(tx, plan, pb.REPLACEMENT_STATE_ABANDONED)


async def _apply_completion(replacement_id: str, tx: AccountTransaction) -> None:
    plan = await replacements.get_replacement(tx, replacement_id)
    if plan is None or plan.state != pb.REPLACEMENT_STATE_SWAPPED:
        return
    notifications.publish_merge_completed(tx, plan)
    replacements.save_state(tx, plan, pb.REPLACEMENT_STATE_FINISHED)
