"""Use cases that list, update and delete the tasks of one conversation. They identify a task by its description."""

from collections.abc import Sequence
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.api.tasks.v1.conversation_task_service_pb2 import (
    FindDeletedEntriesRequest,
    UpdateConversationTasksRequest,
)
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import LockedError, NotFoundError
from afterword.tasks.app import erasure, proposals, resolutions, visibility
from afterword.tasks.app.action_items import Fields, TaskUpdate, delete_action_items, update_action_items
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.capture import signatures
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.candidate import is_pending, is_task_creation
from afterword.tasks.domain.capture_matching import PreviousItem, Signature, match_items
from afterword.tasks.domain.disclosure import can_read_candidate
from afterword.tasks.domain.erasure import CONVERSATION_DELETE_REASON
from afterword.tasks.domain.ids import normalize_description
from afterword.tasks.domain.task import truncate_if_locked
from afterword.tasks.storage import action_items, candidates, tombstones

type Change = UpdateConversationTasksRequest.Change


async def list_conversation_tasks(
    dependencies: TaskDependencies, owner: Owner, conversation_id: str
) -> list[ActionItem]:
    """Raises NotFoundError if the conversation is not live, and LockedError if it is locked."""
    source = await dependencies.conversations.get_source(owner, conversation_id)
    if source.state != SOURCE_STATE_LIVE:
        raise NotFoundError("Conversation not found")
    if source.is_locked:
        raise LockedError("A paid plan is required to access this conversation.")
    tasks = await _list_live_tasks(await dependencies.accounts.open_account(owner), conversation_id)
    return [truncate_if_locked(task) for task in visibility.filter_tasks(owner, tasks)]


async def update_conversation_tasks(
    dependencies: TaskDependencies, owner: Owner, conversation_id: str, changes: Sequence[Change]
) -> int:
    """Return the number of tasks updated plus the number of pending Candidates renamed."""
    tasks = await _list_live_tasks(await dependencies.accounts.open_account(owner), conversation_id)
    updates = [
        TaskUpdate(task.id, _get_changed_fields(change, task))
        for change in changes
        for task in tasks
        if normalize_description(task.description) == normalize_description(change.description)
    ]
    outcome = await update_action_items(dependencies, owner, updates)
    return len(outcome.updated_ids) + await _rename_pending_candidates(dependencies, owner, conversation_id, changes)


async def delete_conversation_tasks(
    dependencies: TaskDependencies, owner: Owner, conversation_id: str, description: str | None
) -> int:
    """Delete the unlocked tasks with `description`, or all if it is None, and return their count.

    Pending Candidates that match are rejected and erased.
    """

    def is_selected(text: str) -> bool:
        return description is None or normalize_description(text) == normalize_description(description)

    account = await dependencies.accounts.open_account(owner)
    pending = await _list_pending_candidates(dependencies, account, conversation_id)
    candidate_ids = [candidate.candidate_id for candidate in pending if is_selected(candidate.task_change.description)]
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    await run_batched_transactions(run_transaction, candidate_ids, _reject_and_erase_candidates)
    tasks = await action_items.list_by_conversation(account, conversation_id)
    task_ids = [task.id for task in tasks if not task.is_locked and is_selected(task.description)]
    return await delete_action_items(dependencies, owner, task_ids)


async def find_deleted_entries(
    dependencies: TaskDependencies, owner: Owner, request: FindDeletedEntriesRequest
) -> list[int]:
    """Return the indexes of the entries that match a deleted task better than any live task or Candidate."""
    account = await dependencies.accounts.open_account(owner)
    previous_items = await _list_deletion_states(dependencies, account, request.conversation_ids)
    entry_signatures = [
        Signature(tombstones.digest_terms(account, entry.description), frozenset(filter(None, [entry.item_id])))
        for entry in request.entries
    ]
    matches = match_items(entry_signatures, previous_items)
    return [index for index, match in enumerate(matches) if match and match.subject]


async def _list_deletion_states(
    dependencies: TaskDependencies, account: Account, conversation_ids: Sequence[str]
) -> list[PreviousItem[bool]]:
    """Return each record's signature, and as its subject whether the owner deleted it.

    `conversation_ids` holds the conversation's id, then those of its ancestors.
    """
    conversation_id = conversation_ids[0]
    cached_candidates = await dependencies.candidate_cache.get(account)
    citing_candidates = candidates.list_citing_conversations(cached_candidates, conversation_ids)
    states = []
    for candidate in citing_candidates:
        signature = await signatures.load_candidate_signature(account, candidate, conversation_id, candidate.captures)
        is_deleted = signature.is_dismissed and await signatures.is_deleted_by_owner(account, candidate)
        states.append(PreviousItem(signature, is_deleted))
    for previous_task in await signatures.list_previous_tasks(account, conversation_id, citing_candidates):
        states.append(PreviousItem(previous_task.signature, previous_task.signature.is_dismissed))
    for tombstone in await tombstones.list_by_conversations(account, conversation_ids):
        states.append(PreviousItem(Signature(tombstone.terms), subject=True))
    return states


async def _list_live_tasks(account: Account, conversation_id: str) -> list[ActionItem]:
    return [task for task in await action_items.list_by_conversation(account, conversation_id) if not task.deleted]


async def _list_pending_candidates(
    dependencies: TaskDependencies, account: Account, conversation_id: str
) -> list[Candidate]:
    """Return the conversation's pending proposals for new tasks that the caller may change."""
    cached_candidates = await dependencies.candidate_cache.get(account)
    return [
        candidate
        for candidate in candidates.list_citing_conversations(cached_candidates, [conversation_id])
        if is_pending(candidate) and is_task_creation(candidate)
        if not candidate.is_locked and can_read_candidate(account.owner, candidate)
    ]


async def _reject_and_erase_candidates(tx: AccountTransaction, candidate_ids: Sequence[str]) -> None:
    rejected_ids = []
    for candidate in filter(None, await candidates.get_candidates(tx, candidate_ids)):
        if await resolutions.can_resolve(tx, candidate):
            await resolutions.apply_rejection(tx, candidate, CONVERSATION_DELETE_REASON)
            rejected_ids.append(candidate.candidate_id)
    await erasure.erase_rejected_candidates(tx, rejected_ids)


async def _rename_pending_candidates(
    dependencies: TaskDependencies, owner: Owner, conversation_id: str, changes: Sequence[Change]
) -> int:
    """Rename pending Candidates, so that accepting one later keeps the owner's description. Returns their count."""
    new_descriptions = {
        normalize_description(change.description): change.new_description
        for change in changes
        if change.new_description.strip()
    }
    if not new_descriptions:
        return 0

    def get_new_description(candidate: Candidate) -> str | None:
        return new_descriptions.get(normalize_description(candidate.task_change.description))

    async def apply_renames(tx: AccountTransaction, candidate_ids: Sequence[str]) -> int:
        renamed_count = 0
        for candidate in filter(None, await candidates.get_candidates(tx, candidate_ids)):
            description = get_new_description(candidate)
            if description and is_pending(candidate):
                await proposals.rename_candidate(tx, candidate, description)
                renamed_count += 1
        return renamed_count

    account = await dependencies.accounts.open_account(owner)
    pending = await _list_pending_candidates(dependencies, account, conversation_id)
    matching_ids = [candidate.candidate_id for candidate in pending if get_new_description(candidate)]
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    return sum(await run_batched_transactions(run_transaction, matching_ids, apply_renames))


def _get_changed_fields(change: Change, task: ActionItem) -> Fields:
    fields: dict[str, object] = {}
    if change.HasField("completed") and change.completed != task.completed:
        fields["completed"] = change.completed
    if change.new_description:
        fields["description"] = change.new_description
    return fields
