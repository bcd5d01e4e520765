"""Use cases of folders.

Counts are computed on every read, so no write of a conversation, by us or by Omi's backend, has to maintain one.
"""

import uuid
from collections.abc import Sequence
from functools import partial
from itertools import batched

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.directory_service_pb2 import CreateFolderRequest, Folder, UpdateFolderRequest
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import LockedError, NotFoundError
from afterword.common.store import Document, Row
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.queries import render_detail
from afterword.conversations.domain import folders as rules
from afterword.conversations.domain.aggregate import LOCKED_MESSAGE
from afterword.conversations.storage import folder_members
from afterword.conversations.storage.conversations import get_rows
from afterword.conversations.storage.folder_members import MOVE_BATCH_SIZE
from afterword.conversations.storage.legacy import directory
from afterword.conversations.storage.schema import is_live

MAX_CONCURRENT_COUNTS = 8
UPDATABLE_FIELDS = ("name", "description", "color", "icon", "order")


async def list_folders(dependencies: ConversationDependencies, owner: Owner) -> list[Folder]:
    """For the owner's apps, creates the system folders if the account has no folder."""

    async def apply_seed(tx: AccountTransaction) -> list[Folder]:
        if existing := await directory.list_folders(tx):
            return existing
        system_folders = rules.build_system_folders(tx.uid, tx.now)
        for folder in system_folders:
            directory.save_folder(tx, folder)
        return system_folders

    account = await dependencies.accounts.open_account(owner)
    folders = await directory.list_folders(account)
    if not folders and owner.surface == SURFACE_APP:
        folders = await dependencies.accounts.run_transaction(owner, apply_seed)
    return await gather_with_limit(MAX_CONCURRENT_COUNTS, (_add_count(account, folder) for folder in folders))


async def get_folder(dependencies: ConversationDependencies, owner: Owner, folder_id: str) -> Folder:
    """Raises NotFoundError."""
    account = await dependencies.accounts.open_account(owner)
    return await _add_count(account, await _require_folder(account, folder_id))


async def create_folder(dependencies: ConversationDependencies, owner: Owner, request: CreateFolderRequest) -> Folder:
    """Raises FailedPreconditionError at the limit of custom folders."""

    async def apply_creation(tx: AccountTransaction) -> Folder:
        folder = rules.build_custom_folder(request, await directory.list_folders(tx), str(uuid.uuid4()), tx.now)
        directory.save_folder(tx, folder)
        return folder

    return await dependencies.accounts.run_transaction(owner, apply_creation)


async def update_folder(dependencies: ConversationDependencies, owner: Owner, request: UpdateFolderRequest) -> Folder:
    """Raises NotFoundError."""
    fields: Document = {"description": None} if "description" in request.update_mask.paths else {}
    fields |= {field.name: value for field, value in request.ListFields() if field.name in UPDATABLE_FIELDS}

    async def apply_update(tx: AccountTransaction) -> None:
        await _require_folder(tx, request.folder_id)
        if fields:
            directory.update_folder(tx, request.folder_id, fields)

    await dependencies.accounts.run_transaction(owner, apply_update)
    return await get_folder(dependencies, owner, request.folder_id)


async def reorder_folders(dependencies: ConversationDependencies, owner: Owner, folder_ids: Sequence[str]) -> None:
    """Raises InvalidArgumentError for a repeated or unknown id."""

    async def apply_order(tx: AccountTransaction) -> None:
        rules.check_reorder_ids(await directory.list_folders(tx), folder_ids)
        for index, folder_id in enumerate(folder_ids):
            directory.update_folder(tx, folder_id, {"order": index})

    await dependencies.accounts.run_transaction(owner, apply_order)


async def delete_folder(
    dependencies: ConversationDependencies, owner: Owner, folder_id: str, requested_target_id: str
) -> None:
    """The commit that moves the last member deletes the folder, so no conversation refers to a deleted folder.

    Raises NotFoundError or FailedPreconditionError.
    """

    async def apply_batch(tx: AccountTransaction) -> tuple[str, bool]:
        target_id = rules.select_deletion_target(await directory.list_folders(tx), folder_id, requested_target_id)
        is_empty = await folder_members.move_member_batch(tx, folder_id, target_id)
        if is_empty:
            directory.delete_with_tombstone(tx, directory.FOLDERS_COLLECTION, folder_id)
        return target_id, is_empty

    is_deleted = False
    while not is_deleted:
        target_id, is_deleted = await dependencies.accounts.run_transaction(owner, apply_batch)
    await recompute_folder_count(dependencies, owner, target_id)


async def move_conversation(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str, folder_id: str
) -> Conversation:
    """An empty `folder_id` means no folder. Raises NotFoundError or LockedError."""
    account = await dependencies.accounts.open_account(owner)
    await dependencies.conversations.require_unlocked(account, conversation_id)
    await move_conversations(dependencies, owner, [conversation_id], folder_id)
    detail = await render_detail(
        dependencies, account, await dependencies.conversations.require_unlocked(account, conversation_id)
    )
    return detail.conversation


async def move_conversations(
    dependencies: ConversationDependencies, owner: Owner, conversation_ids: Sequence[str], folder_id: str
) -> int:
    """Returns the number of distinct `conversation_ids`. Raises NotFoundError or LockedError before moving any."""

    async def apply_move(batch: Sequence[str], tx: AccountTransaction) -> set[str]:
        rows = await _require_movable_rows(tx, batch, folder_id)
        for row in rows:
            tx.update(row.path, {"folder_id": folder_id or None, "folder_user_set": True})
        return {str(row.data.get("folder_id") or "") for row in rows}

    distinct_ids = list(dict.fromkeys(conversation_ids))
    batches = list(batched(distinct_ids, MOVE_BATCH_SIZE)) or [()]
    if len(batches) > 1:
        account = await dependencies.accounts.open_account(owner)
        for batch in batches:
            await _require_movable_rows(account, batch, folder_id)
    changed_folder_ids = {folder_id}
    for batch in batches:
        changed_folder_ids |= await dependencies.accounts.run_transaction(owner, partial(apply_move, batch))
    for changed_folder_id in changed_folder_ids:
        await recompute_folder_count(dependencies, owner, changed_folder_id)
    return len(distinct_ids)


async def recompute_folder_count(dependencies: ConversationDependencies, owner: Owner, folder_id: str) -> None:
    """Refresh the stored `conversation_count`, which only Omi's backend reads. Ignores an empty or unknown id."""

    async def apply_count(tx: AccountTransaction) -> None:
        if folder := await directory.find_folder(tx, folder_id):
            member_count = await folder_members.count_members(tx, folder_id)
            if member_count != folder.conversation_count:
                directory.save_folder_count(tx, folder_id, member_count)

    if folder_id:
        await dependencies.accounts.run_transaction(owner, apply_count)


async def _require_folder(account: Account, folder_id: str) -> Folder:
    return rules.require_folder(await directory.find_folder(account, folder_id))


async def _add_count(account: Account, folder: Folder) -> Folder:
    folder.conversation_count = await folder_members.count_members(account, folder.id)
    return folder


async def _require_movable_rows(account: Account, conversation_ids: Sequence[str], folder_id: str) -> list[Row]:
    if folder_id:
        await _require_folder(account, folder_id)
    rows = []
    for conversation_id, row in zip(conversation_ids, await get_rows(account, conversation_ids), strict=True):
        if row is None or not is_live(row):
            raise NotFoundError(f"Conversation {conversation_id} not found")
        if row.data.get("is_locked"):
            raise LockedError(LOCKED_MESSAGE)
        rows.append(row)
    return rows
