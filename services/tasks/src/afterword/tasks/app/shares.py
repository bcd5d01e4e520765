"""Use cases that create, preview and accept share links, and notify the sender when a copy is completed."""

import secrets
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_UNKNOWN, ActionItem, SharedFrom
from afterword.common.accounts.fence import build_background_owner
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import (
    AccountClosedError,
    ConflictError,
    FailedPreconditionError,
    LockedError,
    NotFoundError,
)
from afterword.policy.secrets import mask_secrets
from afterword.tasks.app import task_writes, visibility
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import LEGACY_SOURCE, build_task
from afterword.tasks.storage import action_items, shares
from afterword.tasks.storage.shares import SHARE_TTL, Share

RELATIVE_URL_PREFIX = "/tasks"
"""The path of the gateway's share page. It is used if neither the settings nor the request give a prefix."""
COMPLETION_PUSH_KIND = "shared_task_completed"
MAX_PUSH_DESCRIPTION_LENGTH = 60
_TOKEN_BYTES = 16
_LINK_NOT_FOUND_MESSAGE = "Share link expired or not found"


@dataclass(frozen=True)
class ShareLink:
    token: str
    url: str


@dataclass(frozen=True)
class SharePreview:
    sender_name: str
    tasks: list[ActionItem]


@dataclass(frozen=True)
class _SharedContent:
    share: Share
    sender: Owner
    tasks: list[ActionItem]
    """The tasks that are neither deleted nor locked, with secrets masked."""


async def create_share(
    dependencies: TaskDependencies, owner: Owner, task_ids: Sequence[str], url_prefix: str
) -> ShareLink:
    """The configured prefix overrides `url_prefix`. Raises NotFoundError or LockedError for any of `task_ids`."""
    token = secrets.token_hex(_TOKEN_BYTES)

    async def apply_share(tx: AccountTransaction) -> None:
        for task_id, task in zip(task_ids, await action_items.get_action_items(tx, task_ids), strict=True):
            if task is None or task.deleted or not visibility.filter_task(owner, task):
                raise NotFoundError(f"Action item {task_id} not found")
            if task.is_locked:
                raise LockedError("Cannot share locked action items.")
        unique_ids = list(dict.fromkeys(task_ids))
        shares.save_share(tx, token, Share(tx.uid, tx.generation, unique_ids, expires_at=tx.now + SHARE_TTL))

    await dependencies.accounts.run_transaction(owner, apply_share)
    prefix = dependencies.share_url_prefix or url_prefix or RELATIVE_URL_PREFIX
    return ShareLink(token, url=f"{prefix.rstrip('/')}/{token}")


async def preview_share(dependencies: TaskDependencies, token: str) -> SharePreview:
    """Raises NotFoundError if `token` is unknown or expired, or if the sender's account was deleted."""
    content = await _require_shared_content(dependencies, token)
    return SharePreview(await dependencies.preferences.get_display_name(content.sender), content.tasks)


async def accept_share(dependencies: TaskDependencies, owner: Owner, token: str) -> list[str]:
    """Copy the shared tasks into the account of `owner`, and return the ids of the copies.

    Raises NotFoundError as `preview_share` does, FailedPreconditionError for the sender's own link, LockedError if no
    task is available, and ConflictError if `owner` has already accepted it.
    """
    await dependencies.accounts.open_account(owner)
    content = await _require_shared_content(dependencies, token)
    share = content.share
    if share.uid == owner.uid:
        raise FailedPreconditionError("Cannot accept your own shared tasks")
    if not content.tasks:
        raise LockedError("All shared tasks are locked. A paid plan is required.")
    sender_name = await dependencies.preferences.get_display_name(content.sender)
    origin = SharedFrom(token=token, sender_uid=share.uid, sender_name=sender_name, sender_generation=share.generation)

    async def apply_acceptance(tx: AccountTransaction) -> list[str]:
        if await shares.has_acceptance(tx, token):
            raise ConflictError("You have already accepted this share")
        shares.save_acceptance(tx, token, share)
        generation = await get_generation(tx)
        copies = [_build_copy(tx, generation, task, origin) for task in content.tasks]
        for copy in copies:
            await task_writes.save_owner_change(tx, None, copy)
        return [copy.id for copy in copies]

    return await dependencies.accounts.run_transaction(owner, apply_acceptance)


async def notify_sharer(dependencies: TaskDependencies, owner: Owner, task_id: str) -> None:
    """Request a push in the sender's account, to which the transaction that completed `task_id` cannot write."""
    task = await action_items.get_action_item(await dependencies.accounts.open_account(owner), task_id)
    if task is None or not task.completed:
        return

    async def request_push(tx: AccountTransaction) -> None:
        tx.publish(PushRequested(publisher="tasks", kind=COMPLETION_PUSH_KIND, subject_id=f"{owner.uid}/{task_id}"))

    sender = build_background_owner(task.shared_from.sender_uid, task.shared_from.sender_generation)
    await dependencies.accounts.run_transaction(sender, request_push)


async def get_completion_push(dependencies: TaskDependencies, sender: Account, subject_id: str) -> Push | None:
    """`subject_id` is `{recipient uid}/{task id}`. Returns None unless that is a completed copy from `sender`."""
    recipient_uid, _, task_id = subject_id.rpartition("/")
    try:
        recipient = await dependencies.accounts.open_shared_account(recipient_uid)
    except AccountClosedError:
        return None
    task = await action_items.get_action_item(recipient, task_id)
    if task is None or not task.completed or task.is_locked or task.shared_from.sender_uid != sender.uid:
        return None
    description = mask_secrets(task.description)
    if len(description) > MAX_PUSH_DESCRIPTION_LENGTH:
        description = f"{description[: MAX_PUSH_DESCRIPTION_LENGTH - 3]}..."
    recipient_name = await dependencies.preferences.get_display_name(recipient.owner)
    return Push(
        title="Task completed",
        body=f"{recipient_name} completed: {description}",
        collapse_key=f"{COMPLETION_PUSH_KIND}:{task_id}",
    )


async def _require_shared_content(dependencies: TaskDependencies, token: str) -> _SharedContent:
    share = await shares.get_share(dependencies.documents, token)
    if share is None or share.expires_at <= dependencies.clock():
        raise NotFoundError(_LINK_NOT_FOUND_MESSAGE)
    sender = build_background_owner(share.uid, share.generation)
    try:
        account = await dependencies.accounts.open_account(sender)
    except AccountClosedError:
        raise NotFoundError(_LINK_NOT_FOUND_MESSAGE) from None
    tasks = [
        replace_fields(task, description=mask_secrets(task.description))
        for task in await action_items.get_action_items(account, share.task_ids)
        if task and not task.deleted and not task.is_locked
    ]
    return _SharedContent(share, sender, tasks)


def _build_copy(recipient: Account, generation: int, task: ActionItem, origin: SharedFrom) -> ActionItem:
    return build_task(
        uuid.uuid4().hex,
        generation,
        recipient.now,
        description=task.description,
        due_at=task.due_at if task.HasField("due_at") else None,
        owner=TASK_OWNER_UNKNOWN,
        source=LEGACY_SOURCE,  # The value that released clients receive for a copy.
        shared_from=replace_fields(origin, original_task_id=task.id),
    )
