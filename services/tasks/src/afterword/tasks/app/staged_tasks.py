"""Use cases of staged tasks. A staged id is the id of a Candidate or of one of Omi's rows.

Resolving a row converts it to a Candidate, resolves that Candidate and deletes the row, all in one commit.
"""

import heapq
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.api.tasks.v1.staged_task_service_pb2 import CreateStagedTaskRequest, ScoreStagedTasksRequest, StagedTask
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ConflictError, InvalidArgumentError, NotFoundError
from afterword.tasks.app import erasure, proposals, resolutions, visibility
from afterword.tasks.app.control import get_generation, require_control, save_control_if_missing
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.pagination import Page, build_page
from afterword.tasks.domain import staged
from afterword.tasks.domain.candidate import is_accepted, is_erased, is_pending, require_unlocked_candidate
from afterword.tasks.domain.erasure import STAGED_CLEAR_REASON, STAGED_DELETE_REASON
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import require_unlocked_task
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.legacy import staged_rows
from afterword.tasks.storage.tombstones import DeletionReason

DEFAULT_PAGE_SIZE = 100
DEFAULT_SCAN_LIMIT = 500
DEFAULT_DESCRIPTION = "Suggested task"


@dataclass(frozen=True)
class Promotion:
    candidate_id: str
    task_id: str
    task: ActionItem | None
    """None if the task has been deleted since the first promotion."""


@dataclass(frozen=True)
class RowScan:
    generation: int
    row_ids: list[str]


async def list_staged_tasks(dependencies: TaskDependencies, owner: Owner, offset: int, limit: int) -> Page[StagedTask]:
    """A `limit` of 0 means `DEFAULT_PAGE_SIZE`."""
    tasks = await _iterate_staged_tasks(dependencies, await dependencies.accounts.open_account(owner))
    page = build_page(tasks, offset, limit or DEFAULT_PAGE_SIZE)
    items = [task if task.description else replace_fields(task, description=DEFAULT_DESCRIPTION) for task in page.items]
    return Page(items, page.has_more)


async def create_staged_task(
    dependencies: TaskDependencies, owner: Owner, request: CreateStagedTaskRequest
) -> StagedTask:
    """Store the task as a Candidate. Idempotent for the same description, due time, priority and source."""
    row = staged.build_staged_task(request)

    async def apply_creation(tx: AccountTransaction, generation: int) -> Candidate:
        row_id = await _choose_row_id(tx, row.id, generation)
        return require_unlocked_candidate(await _convert_row(tx, replace_fields(row, id=row_id), generation))

    candidate = await _run_fenced_transaction(dependencies, owner, apply_creation)
    task = staged.to_staged_task(candidate)
    return replace_fields(task, description=row.description.strip()) if is_erased(candidate) else task


async def delete_staged_task(dependencies: TaskDependencies, owner: Owner, staged_id: str) -> None:
    """Reject and erase its Candidate. No effect if `staged_id` does not exist."""
    apply_deletion = partial(_dismiss_staged_task, dependencies, staged_id, reason=STAGED_DELETE_REASON)
    await _run_fenced_transaction(dependencies, owner, apply_deletion)


async def clear_staged_tasks(dependencies: TaskDependencies, owner: Owner) -> int:
    """Delete every staged task, and return the number of Candidates.

    If one cannot be deleted, its error is raised after all the others have been processed.
    """
    tasks = await _iterate_staged_tasks(dependencies, await dependencies.accounts.open_account(owner))
    staged_ids = [task.id for task in tasks]
    # Every row is converted before any is rejected, so that rows for the same task merge into one Candidate.
    conversions = [partial(_get_or_create_candidate, dependencies, staged_id) for staged_id in staged_ids]
    dismissals = [
        partial(_dismiss_staged_task, dependencies, staged_id, reason=STAGED_CLEAR_REASON) for staged_id in staged_ids
    ]
    candidate_ids = set()
    errors = []
    for apply_step in (*conversions, *dismissals):
        try:
            candidate = await _run_fenced_transaction(dependencies, owner, apply_step)
        except (InvalidArgumentError, ConflictError) as error:
            errors.append(error)
        else:
            if candidate:
                candidate_ids.add(candidate.candidate_id)
    if errors:
        raise errors[0]
    return len(candidate_ids)


async def promote_staged_task(dependencies: TaskDependencies, owner: Owner, staged_id: str | None) -> Promotion | None:
    """Accept `staged_id`, or the first staged task if it is None. Returns None if there is no first task."""

    async def apply_promotion(tx: AccountTransaction, generation: int) -> Promotion | None:
        if staged_id is not None:
            return await _promote_by_id(dependencies, staged_id, tx, generation)
        first_task = next(await _iterate_staged_tasks(dependencies, tx), None)
        return await _promote_by_id(dependencies, first_task.id, tx, generation) if first_task else None

    return await _run_fenced_transaction(dependencies, owner, apply_promotion)


async def score_staged_tasks(
    dependencies: TaskDependencies, owner: Owner, scores: Sequence[ScoreStagedTasksRequest.Score]
) -> None:
    """Only Omi's rows are scored. The score of any other id is ignored."""

    async def apply_scores(tx: AccountTransaction) -> None:
        await staged_rows.save_scores(tx, scores)

    await dependencies.accounts.run_transaction(owner, apply_scores)


async def scan_staged_rows(dependencies: TaskDependencies, owner: Owner, after_id: str, limit: int) -> RowScan:
    """List the ids of Omi's rows after `after_id`. A `limit` of 0 means `DEFAULT_SCAN_LIMIT`."""
    account = await dependencies.accounts.open_account(owner)
    row_ids = await staged_rows.list_ids_after(account, after_id, limit or DEFAULT_SCAN_LIMIT)
    return RowScan(await get_generation(account), row_ids)


async def _run_fenced_transaction[T](
    dependencies: TaskDependencies, owner: Owner, apply_change: Callable[[AccountTransaction, int], Awaitable[T]]
) -> T:
    """Staged task clients state no generation, so the write is fenced by the generation in which it began."""
    generation = await get_generation(await dependencies.accounts.open_account(owner))

    async def apply_fenced_change(tx: AccountTransaction) -> T:
        control = await require_control(tx, generation, "Task account generation changed")
        result = await apply_change(tx, generation)
        save_control_if_missing(tx, control)  # Last, since `apply_change` reads caches, which must precede any write.
        return result

    return await dependencies.accounts.run_transaction(owner, apply_fenced_change)


async def _iterate_staged_tasks(dependencies: TaskDependencies, account: Account) -> Iterator[StagedTask]:
    """Merge pending staged Candidates with the rows that no Candidate represents. Consume it before the next await."""
    generation = await get_generation(account)
    rows = (await dependencies.staged_row_cache.get(account)).list_records(staged_rows.OPEN)
    cached_candidates = await dependencies.candidate_cache.get(account)
    pending_tasks = [
        staged.to_staged_task(candidate)
        for candidate in cached_candidates.list_records(candidates.build_pending_staged_group(generation))
        if visibility.filter_candidate(account.owner, candidate)
    ]
    pending_tasks.sort(key=staged.build_staged_sort_key)
    unconverted_rows = (
        row for row in rows if not cached_candidates.list_entries(candidates.build_staged_row_group(generation, row.id))
    )
    return iter(heapq.merge(pending_tasks, unconverted_rows, key=staged.build_staged_sort_key))


async def _promote_by_id(
    dependencies: TaskDependencies, staged_id: str, tx: AccountTransaction, generation: int
) -> Promotion:
    candidate = await _prepare_resolution(dependencies, staged_id, tx, generation, DeletionReason.REPLACED)
    if candidate is None:
        raise NotFoundError("Staged task not found or already promoted")
    if not is_pending(candidate) and not is_accepted(candidate):
        raise NotFoundError("Staged task not found or already closed")
    with _replace_conflict_message("Staged task Candidate cannot be promoted"):
        resolution = await resolutions.apply_acceptance(tx, candidate)
    task = await action_items.get_action_item(tx, resolution.task_id)
    return Promotion(candidate.candidate_id, resolution.task_id, require_unlocked_task(task) if task else None)


async def _dismiss_staged_task(
    dependencies: TaskDependencies, staged_id: str, tx: AccountTransaction, generation: int, *, reason: str
) -> Candidate | None:
    candidate = await _prepare_resolution(dependencies, staged_id, tx, generation, DeletionReason.DELETED)
    if candidate and is_pending(candidate):
        with _replace_conflict_message("Staged task Candidate cannot be rejected"):
            await resolutions.apply_rejection(tx, candidate, reason)
        await erasure.erase_rejected_candidates(tx, [candidate.candidate_id])
    return candidate


async def _prepare_resolution(
    dependencies: TaskDependencies, staged_id: str, tx: AccountTransaction, generation: int, reason: DeletionReason
) -> Candidate | None:
    """Delete the rows that `staged_id` represents, and return its Candidate for the caller to resolve."""
    candidate = await _get_or_create_candidate(dependencies, staged_id, tx, generation)
    if candidate is None:
        await staged_rows.delete_rows(tx, [staged_id], reason)
        return None
    if not visibility.filter_candidate(tx.owner, candidate):
        return None
    await staged_rows.delete_rows(tx, {staged_id, *staged.list_row_ids(candidate)}, reason)
    return replace_fields(require_unlocked_candidate(candidate), untouched=False)


async def _get_or_create_candidate(
    dependencies: TaskDependencies, staged_id: str, tx: AccountTransaction, generation: int
) -> Candidate | None:
    """Return the Candidate of `staged_id`, converting an open row if it has none."""
    candidate = await candidates.get_candidate(tx, staged_id)
    if candidate and candidate.account_generation == generation and staged.is_staged(candidate):
        return candidate
    row = await staged_rows.get_staged_row(tx, staged_id)
    if row is None:
        return None
    cached_candidates = await dependencies.candidate_cache.get(tx)
    if row_candidates := cached_candidates.list_records(candidates.build_staged_row_group(generation, staged_id)):
        return await candidates.get_candidate(tx, row_candidates[0].candidate_id)
    return None if row.completed else await _convert_row(tx, row, generation)


async def _choose_row_id(tx: AccountTransaction, content_id: str, generation: int) -> str:
    """`content_id` is an unkeyed hash of the description, so it is used only if Omi or format 1 already stored it."""
    legacy_paths = candidates.build_paths_for_key(tx, generation, staged.build_idempotency_key(content_id))
    if any(await tx.get_many(legacy_paths)):
        return content_id
    return staged.build_row_id(tx.cipher.compute_digest("staged task", content_id))


async def _convert_row(tx: AccountTransaction, row: StagedTask, generation: int) -> Candidate:
    proposal = staged.build_proposal(row)
    with _replace_conflict_message("Staged task Candidate cannot be materialized"):
        return await proposals.create_candidate(tx, proposal, staged.build_idempotency_key(row.id), generation)


@contextmanager
def _replace_conflict_message(message: str) -> Iterator[None]:
    try:
        yield
    except ConflictError:
        raise ConflictError(message) from None
