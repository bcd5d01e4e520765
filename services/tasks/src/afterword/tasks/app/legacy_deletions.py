"""Completes deletions that Omi or format 1 made, which left copies of the text and recorded no position."""

from collections.abc import Sequence
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.tasks.app import erasure
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.candidate import is_creation, is_erased
from afterword.tasks.domain.erasure import DELETE_REASONS
from afterword.tasks.domain.task import is_retired
from afterword.tasks.storage import action_items
from afterword.tasks.storage.legacy import task_tombstones


async def complete_legacy_deletions(dependencies: TaskDependencies, owner: Owner) -> None:
    """Idempotent. It writes nothing for an account that has no incomplete deletion."""
    account = await dependencies.accounts.open_account(owner)
    cached_candidates = await dependencies.candidate_cache.get(account)
    unerased = [candidate for candidate in cached_candidates.list_all_records() if not is_erased(candidate)]
    task_ids = await _list_incomplete_deletion_ids(dependencies, account, unerased)
    rejected_ids = [candidate.candidate_id for candidate in unerased if candidate.resolution_reason in DELETE_REASONS]
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    await run_batched_transactions(run_transaction, task_ids, _erase_deleted_tasks)
    await run_batched_transactions(run_transaction, rejected_ids, erasure.erase_rejected_candidates)


async def _list_incomplete_deletion_ids(
    dependencies: TaskDependencies, account: Account, unerased: Sequence[Candidate]
) -> list[str]:
    """Format 1 left a tombstone with no reason. Omi left a soft-deleted row, or a Candidate whose task is missing."""
    tombstoned = await task_tombstones.list_tombstoned_ids(account)
    cached_tasks = await dependencies.task_cache.get(account)
    soft_deleted_ids = {task.id for task in cached_tasks.list_all_records() if task.deleted and not is_retired(task)}
    created_ids = {candidate.result_task_id for candidate in unerased if is_creation(candidate)}
    missing_ids = created_ids - {"", *cached_tasks.ids}
    return sorted((tombstoned.without_reason | soft_deleted_ids | missing_ids) - tombstoned.with_reason)


async def _erase_deleted_tasks(tx: AccountTransaction, task_ids: Sequence[str]) -> None:
    stored_tasks = await action_items.get_action_items(tx, task_ids)
    deleted_tasks = [
        task or ActionItem(id=task_id)
        for task_id, task in zip(task_ids, stored_tasks, strict=True)
        if task is None or task.deleted
    ]
    ids_with_candidate = await erasure.erase_task_copies(tx, deleted_tasks)
    for task in deleted_tasks:
        await task_tombstones.upgrade_tombstone(tx, task.id)
        if task.deleted and task.id not in ids_with_candidate:  # Omi's row remains, but only its tombstone is exported.
            erasure.record_tombstone_source(tx, task)
