"""Automatic assignment of a new conversation to a system folder."""

from afterword.common.accounts.transaction import AccountTransaction
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.folders import find_automatic_mapping, find_system_folder
from afterword.conversations.storage.legacy import directory
from afterword.conversations.storage.schema import build_conversation_path


async def assign_system_folder(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
    """A `CommitHook` that assigns `aggregate` to the system folder of its category, if the account has that folder."""
    mapping = find_automatic_mapping(aggregate.conversation)
    if mapping and (folder := find_system_folder(await directory.list_folders(tx), mapping)):
        tx.update(build_conversation_path(tx, aggregate.id), {"folder_id": folder.id})
