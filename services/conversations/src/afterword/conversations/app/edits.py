"""The owner's edits to a conversation. All but `set_lock` raise LockedError for a locked one."""

from functools import partial

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1 import editing_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import InvalidArgumentError, PermissionDeniedError
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import CommitHook, Mutation, publish_change, update_conversation
from afterword.conversations.app.processing import enqueue_fallback_processing, enqueue_processing, process_and_wait
from afterword.conversations.app.queries import render_detail
from afterword.conversations.clients.tasks import TaskChange
from afterword.conversations.domain import edits
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.domain.processing import reset_for_reprocessing
from afterword.conversations.storage import shares


async def update_details(
    dependencies: ConversationDependencies, owner: Owner, request: pb.UpdateConversationRequest
) -> Conversation:
    if not (request.HasField("title") or request.HasField("starred") or request.HasField("discarded")):
        raise InvalidArgumentError("At least one field (title or discarded) must be provided")

    def set_fields(aggregate: ConversationAggregate) -> None:
        if request.HasField("title"):
            edits.set_title(aggregate, request.title)
        if request.HasField("starred"):
            aggregate.conversation.starred = request.starred
        if request.HasField("discarded"):
            aggregate.conversation.discarded = request.discarded

    on_commit = publish_change if request.HasField("discarded") else None
    aggregate = await _update_unlocked(dependencies, owner, request.conversation_id, set_fields, on_commit)
    return await _render_conversation(dependencies, owner, aggregate, with_names=request.with_names)


async def set_visibility(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SetVisibilityRequest
) -> None:
    def set_field(aggregate: ConversationAggregate) -> None:
        aggregate.conversation.visibility = request.value

    async def sync_share(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
        await shares.sync_share(tx, aggregate.conversation)

    await _update_unlocked(dependencies, owner, request.conversation_id, set_field, sync_share)


async def set_lock(dependencies: ConversationDependencies, owner: Owner, request: pb.SetLockRequest) -> None:
    if owner.surface != SURFACE_APP:
        raise PermissionDeniedError("This surface cannot lock or unlock a conversation")

    def set_field(aggregate: ConversationAggregate) -> None:
        aggregate.conversation.is_locked = request.is_locked

    await update_conversation(dependencies, owner, request.conversation_id, set_field, publish_change)


async def update_summary(
    dependencies: ConversationDependencies, owner: Owner, request: pb.UpdateSummaryRequest
) -> None:
    app_id = request.app_id if request.HasField("app_id") else None
    mutate = partial(edits.set_summary, app_id=app_id, content=request.content)
    await _update_unlocked(dependencies, owner, request.conversation_id, mutate)


async def assign_segments(
    dependencies: ConversationDependencies, owner: Owner, request: pb.AssignSegmentsRequest
) -> Conversation:
    mutate = partial(edits.assign_speaker, request=request)
    aggregate = await _update_unlocked(dependencies, owner, request.conversation_id, mutate, enqueue_processing)
    return await _render_conversation(dependencies, owner, aggregate)


async def set_events_created(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SetEventsCreatedRequest
) -> None:
    mutate = partial(edits.set_events_created, indexes=request.events_idx, values=request.values)
    await _update_unlocked(dependencies, owner, request.conversation_id, mutate)


async def set_action_items_completed(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SetActionItemsCompletedRequest
) -> None:
    """The tasks are updated first, so that the request succeeds only once both services have the change."""

    def set_completed(aggregate: ConversationAggregate) -> dict[str, bool]:
        return edits.set_items_completed(aggregate, request.items_idx, request.values, dependencies.clock())

    completions = set_completed(await _load_unlocked(dependencies, owner, request.conversation_id))
    changes = [TaskChange(description=description, completed=value) for description, value in completions.items()]
    await dependencies.tasks.update_tasks(owner, request.conversation_id, changes)
    await _update_unlocked(dependencies, owner, request.conversation_id, set_completed)


async def rename_action_item(
    dependencies: ConversationDependencies, owner: Owner, request: pb.RenameActionItemRequest
) -> None:
    """The task is renamed first, so that after a failure the entry still has the description that a retry names."""

    def rename_item(aggregate: ConversationAggregate) -> None:
        edits.rename_item(aggregate, request.old_description, request.description, dependencies.clock())

    rename_item(await _load_unlocked(dependencies, owner, request.conversation_id))  # Only validates the request.
    change = TaskChange(description=request.old_description, new_description=request.description)
    await dependencies.tasks.update_tasks(owner, request.conversation_id, [change])
    await _update_unlocked(dependencies, owner, request.conversation_id, rename_item)


async def delete_action_items(
    dependencies: ConversationDependencies, owner: Owner, request: pb.DeleteActionItemsRequest
) -> int:
    """Returns the number of tasks deleted. They are deleted first, so that a failure leaves the entry for a retry."""
    description = request.description if request.HasField("description") else None
    await _load_unlocked(dependencies, owner, request.conversation_id)
    deleted_count = await dependencies.tasks.delete_tasks(owner, request.conversation_id, description)
    if description is not None:
        mutate = partial(edits.remove_items, description=description)
        await _update_unlocked(dependencies, owner, request.conversation_id, mutate)
    return deleted_count


async def reprocess_conversation(
    dependencies: ConversationDependencies, owner: Owner, request: pb.ReprocessConversationRequest
) -> Conversation:
    mutate = partial(reset_for_reprocessing, language=request.language_code)
    await update_conversation(dependencies, owner, request.conversation_id, mutate, enqueue_fallback_processing)
    account = await dependencies.accounts.open_account(owner)
    aggregate = await process_and_wait(dependencies, account, request.conversation_id)
    if aggregate is None:
        raise build_not_found_error()
    return await _render_conversation(dependencies, owner, aggregate)


async def _load_unlocked(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> ConversationAggregate:
    account = await dependencies.accounts.open_account(owner)
    return await dependencies.conversations.require_unlocked(account, conversation_id)


async def _update_unlocked(
    dependencies: ConversationDependencies,
    owner: Owner,
    conversation_id: str,
    mutate: Mutation,
    on_commit: CommitHook | None = None,
) -> ConversationAggregate:
    def mutate_unlocked(aggregate: ConversationAggregate) -> None:
        aggregate.require_unlocked()
        mutate(aggregate)

    return await update_conversation(dependencies, owner, conversation_id, mutate_unlocked, on_commit)


async def _render_conversation(
    dependencies: ConversationDependencies, owner: Owner, aggregate: ConversationAggregate, *, with_names: bool = False
) -> Conversation:
    account = await dependencies.accounts.open_account(owner)
    response = await render_detail(dependencies, account, aggregate, with_names=with_names)
    return response.conversation
