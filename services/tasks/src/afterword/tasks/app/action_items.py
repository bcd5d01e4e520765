"""Use cases that get, create, update and delete tasks."""

import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem, ActionItemFields
from afterword.api.tasks.v1.action_item_service_pb2 import BatchOutcome
from afterword.common.accounts.idempotency import load_mutation_receipt
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import InvalidArgumentError
from afterword.common.store import Document
from afterword.policy.access import can_read_secrets
from afterword.policy.secrets import has_secret_value
from afterword.tasks.app import task_writes, visibility
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.planning import task_links
from afterword.tasks.domain import task as rules
from afterword.tasks.domain.disclosure import can_read_task
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import action_items

type Fields = Mapping[str, Any]
"""Values by `ActionItem` field name. None clears a field."""

_BLANK_DESCRIPTION_MESSAGE = "description cannot be empty"
_BLANK_BATCH_DESCRIPTION_MESSAGE = "All action items must have non-empty descriptions"


class TaskUpdate(NamedTuple):
    task_id: str
    fields: Fields


async def get_action_item(dependencies: TaskDependencies, owner: Owner, task_id: str) -> ActionItem:
    """Raises NotFoundError if the task is missing or withheld from `owner`, and LockedError if it is locked."""
    return await _require_task(await dependencies.accounts.open_account(owner), task_id)


async def create_action_item(
    dependencies: TaskDependencies, owner: Owner, requested: ActionItemFields, idempotency_key: str
) -> ActionItem:
    """Create a task, or return the result of an equivalent earlier request.

    With `idempotency_key`, that is a request with the same key. Without, it is an open task with the same description
    and due time. Raises ConflictError for an invalid link, or for a key that was used with other content.
    """

    async def apply_creation(tx: AccountTransaction) -> ActionItem:
        fields = _trim_description(owner, rules.get_create_fields(requested), _BLANK_DESCRIPTION_MESSAGE)
        generation = await get_generation(tx)
        if not idempotency_key:
            return await _save_or_reuse_task(tx, await _build_keyed_task(tx, generation, fields))
        receipt = await load_mutation_receipt(tx, generation, "create_action_item", idempotency_key, requested)
        if receipt.stored_outcome:
            return await _replay_creation(tx, generation, fields, receipt.stored_outcome)
        task = await _build_keyed_task(tx, generation, fields)
        receipt.save_outcome({"task_id": task.id})
        return await task_writes.save_owner_change(tx, None, task)

    return await dependencies.accounts.run_transaction(owner, apply_creation)


async def create_action_items(
    dependencies: TaskDependencies, owner: Owner, requested_items: Sequence[ActionItemFields]
) -> list[ActionItem]:
    """Create all of `requested_items` in one commit, without deduplication."""

    async def apply_creations(tx: AccountTransaction) -> list[ActionItem]:
        generation = await get_generation(tx)
        tasks = []
        for requested in requested_items:
            fields = _trim_description(owner, rules.get_create_fields(requested), _BLANK_BATCH_DESCRIPTION_MESSAGE)
            tasks.append(await _build_validated_task(tx, generation, fields))
        return [await task_writes.save_owner_change(tx, None, task) for task in tasks]

    return await dependencies.accounts.run_transaction(owner, apply_creations)


async def update_action_item(dependencies: TaskDependencies, owner: Owner, task_id: str, fields: Fields) -> ActionItem:
    """Raises NotFoundError, LockedError, or ConflictError for an invalid goal or workstream link."""

    async def apply_update(tx: AccountTransaction) -> ActionItem:
        before = await _require_task(tx, task_id)
        after = rules.apply_owner_edit(before, tx.now, **_trim_description(owner, fields, _BLANK_DESCRIPTION_MESSAGE))
        is_goal_unchanged = after.goal_id == before.goal_id
        if not is_goal_unchanged or after.workstream_id != before.workstream_id:
            await task_links.require_valid_links(
                tx, after.goal_id, after.workstream_id, is_goal_unchanged=is_goal_unchanged
            )
        return await task_writes.save_owner_change(tx, before, after)

    return await dependencies.accounts.run_transaction(owner, apply_update)


async def update_action_items(
    dependencies: TaskDependencies, owner: Owner, updates: Sequence[TaskUpdate]
) -> BatchOutcome:
    """Apply each of `updates` that can be applied, and report each outcome. Links are not validated: omit them."""
    await dependencies.accounts.open_account(owner)  # An empty batch must pass the fence too.
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    combined = BatchOutcome()
    for outcome in await run_batched_transactions(run_transaction, updates, _apply_updates):
        combined.MergeFrom(outcome)
    combined.locked_ids.sort()
    return combined


async def delete_action_item(dependencies: TaskDependencies, owner: Owner, task_id: str) -> None:
    """Raises NotFoundError or LockedError."""

    async def apply_deletion(tx: AccountTransaction) -> None:
        await task_writes.delete_tasks(tx, [await _require_task(tx, task_id)])

    await dependencies.accounts.run_transaction(owner, apply_deletion)


async def delete_action_items(dependencies: TaskDependencies, owner: Owner, task_ids: Sequence[str]) -> int:
    """Return the number of tasks deleted. Raises LockedError, before deleting any, if one is locked."""
    unique_ids = list(dict.fromkeys(task_ids))
    account = await dependencies.accounts.open_account(owner)
    for task in await action_items.get_action_items(account, unique_ids):
        if task and can_read_task(owner, task):
            rules.require_unlocked_task(task)
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    return sum(await run_batched_transactions(run_transaction, unique_ids, _apply_deletions))


async def _require_task(account: Account, task_id: str) -> ActionItem:
    task = await action_items.get_action_item(account, task_id)
    return rules.require_unlocked_task(visibility.filter_task(account.owner, task))


async def _build_validated_task(tx: AccountTransaction, generation: int, fields: Fields) -> ActionItem:
    task = rules.build_task(uuid.uuid4().hex, generation, tx.now, **fields)
    await task_links.require_valid_links(tx, task.goal_id, task.workstream_id, generation=generation)
    return task


async def _build_keyed_task(tx: AccountTransaction, generation: int, fields: Fields) -> ActionItem:
    """Like `_build_validated_task`, with the content key that Omi stores on a task that is created singly."""
    content_key = action_items.compute_content_key(tx.uid, fields["description"])
    return await _build_validated_task(tx, generation, {**fields, "idempotency_key": content_key})


async def _replay_creation(tx: AccountTransaction, generation: int, fields: Fields, outcome: Document) -> ActionItem:
    """A task that has since been deleted stays deleted. Its text is not stored, so the response uses `fields`."""
    task = visibility.filter_task(tx.owner, await action_items.get_action_item(tx, outcome["task_id"]))
    if task is None:
        task = rules.build_task(outcome["task_id"], generation, outcome["created_at"], **fields)
    return rules.truncate_if_locked(task)


async def _save_or_reuse_task(tx: AccountTransaction, task: ActionItem) -> ActionItem:
    for existing in await action_items.list_incomplete_by_description(tx, task.description):
        if rules.is_duplicate_task(task, existing) and _can_reuse_task(tx.owner, existing):
            # The owner has now typed this description, even if it was first captured.
            is_owner_text = existing.description_edited or existing.source != rules.MANUAL_SOURCE
            reused = replace_fields(existing, description_edited=is_owner_text)
            return await task_writes.save_owner_change(tx, existing, reused)
    return await task_writes.save_owner_change(tx, None, task)


def _can_reuse_task(owner: Owner, task: ActionItem) -> bool:
    """Returning an existing task would confirm the caller's guess of a withheld description or a spoken secret."""
    is_captured = task.source != rules.MANUAL_SOURCE
    has_hidden_secret = is_captured and not can_read_secrets(owner) and has_secret_value(task.description)
    return can_read_task(owner, task) and not has_hidden_secret


async def _apply_updates(tx: AccountTransaction, updates: Sequence[TaskUpdate]) -> BatchOutcome:
    task_ids = [update.task_id for update in updates]
    tasks_by_id = dict(zip(task_ids, await action_items.get_action_items(tx, task_ids), strict=True))
    outcome = BatchOutcome()
    for task_id, fields in updates:
        if not fields:
            outcome.noop_ids.append(task_id)
            continue
        task = visibility.filter_task(tx.owner, tasks_by_id[task_id])
        if task is None:
            outcome.missing_ids.append(task_id)
        elif task.is_locked:
            outcome.locked_ids.append(task_id)
        else:
            edited = rules.apply_owner_edit(task, tx.now, **fields)
            tasks_by_id[task_id] = await task_writes.save_owner_change(tx, task, edited)
            outcome.updated_ids.append(task_id)
    return outcome


async def _apply_deletions(tx: AccountTransaction, task_ids: Sequence[str]) -> int:
    tasks = []
    for task_id, task in zip(task_ids, await action_items.get_action_items(tx, task_ids), strict=True):
        if task is None:
            await action_items.delete_malformed_row(tx, task_id)
        elif visibility.filter_task(tx.owner, task):
            tasks.append(rules.require_unlocked_task(task))
    await task_writes.delete_tasks(tx, tasks)
    return len(tasks)


def _trim_description(owner: Owner, fields: Fields, error_message: str) -> Fields:
    """The owner's apps store a description verbatim. For other surfaces it is trimmed, and must not be blank."""
    if owner.surface == SURFACE_APP or "description" not in fields:
        return fields
    description = fields["description"].strip()
    if not description:
        raise InvalidArgumentError(error_message)
    return {**fields, "description": description}
