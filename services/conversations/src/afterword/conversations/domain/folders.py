"""The rules of folders."""

import hashlib
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.directory_service_pb2 import CreateFolderRequest, Folder
from afterword.api.conversations.v1.summary_pb2 import Category
from afterword.common.clock import to_timestamp
from afterword.common.codec import get_enum_names
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError

MAX_CUSTOM_FOLDERS = 50
MAX_ORDER = 2**31 - 1
DEFAULT_ICON = "📁"


class SystemFolder(NamedTuple):
    icon: str
    color: str
    categories: tuple[str, ...]
    """The conversation categories that are assigned to it automatically."""


SYSTEM_FOLDER_BY_MAPPING = {
    "work": SystemFolder("💼", "#3B82F6", ("work", "business", "entrepreneurship")),
    "personal": SystemFolder("👤", "#10B981", ("personal", "family", "parenting", "health", "romantic", "spiritual")),
    "social": SystemFolder("👥", "#8B5CF6", ("social",)),
}


def build_system_folders(uid: str, now: datetime) -> list[Folder]:
    """Their ids are those that Omi derives, so that both backends create the same rows."""
    folders = []
    for order, (mapping, definition) in enumerate(SYSTEM_FOLDER_BY_MAPPING.items()):
        digest = hashlib.sha256(f"user:{uid}:system_folder:{mapping}".encode()).digest()
        folders.append(
            Folder(
                id=str(uuid.UUID(bytes=digest[:16], version=4)),
                name=mapping.capitalize(),
                icon=definition.icon,
                color=definition.color,
                order=order,
                is_system=True,
                category_mapping=mapping,
                created_at=to_timestamp(now),
                updated_at=to_timestamp(now),
            )
        )
    return folders


def build_custom_folder(
    request: CreateFolderRequest, existing: Sequence[Folder], folder_id: str, now: datetime
) -> Folder:
    """Raises FailedPreconditionError if `existing` has `MAX_CUSTOM_FOLDERS` custom folders."""
    if sum(not folder.is_system for folder in existing) >= MAX_CUSTOM_FOLDERS:
        raise FailedPreconditionError(f"Maximum folder limit reached ({MAX_CUSTOM_FOLDERS} custom folders)")
    return Folder(
        id=folder_id,
        name=request.name,
        description=request.description if request.HasField("description") else None,
        color=request.color,
        icon=request.icon or DEFAULT_ICON,
        order=min(max((folder.order for folder in existing), default=0) + 1, MAX_ORDER),
        created_at=to_timestamp(now),
        updated_at=to_timestamp(now),
    )


def require_folder(folder: Folder | None) -> Folder:
    if folder is None:
        raise NotFoundError("Folder not found")
    return folder


def select_deletion_target(folders: Sequence[Folder], folder_id: str, requested_id: str) -> str:
    """The folder that receives the members of `folder_id`; empty for none.

    Raises NotFoundError or FailedPreconditionError if `folder_id` cannot be deleted into `requested_id`.
    """
    others = {folder.id: folder for folder in folders}
    if require_folder(others.pop(folder_id, None)).is_system:
        raise FailedPreconditionError("Cannot delete system folder")
    if requested_id == folder_id:
        raise FailedPreconditionError("Cannot move conversations to the folder being deleted")
    if requested_id and requested_id not in others:
        raise NotFoundError("Target folder not found")
    return requested_id or next((folder.id for folder in others.values() if folder.is_default), "")


def check_reorder_ids(folders: Sequence[Folder], folder_ids: Sequence[str]) -> None:
    """Raises InvalidArgumentError if one of `folder_ids` is repeated or is not in `folders`."""
    if len(set(folder_ids)) < len(folder_ids):
        raise InvalidArgumentError("folder_ids must not contain duplicates")
    known_ids = {folder.id for folder in folders}
    if unknown_ids := [folder_id for folder_id in folder_ids if folder_id not in known_ids]:
        message = "Unknown folder IDs"
        raise InvalidArgumentError(message, detail={"message": message, "folder_ids": unknown_ids})


def find_automatic_mapping(conversation: Conversation) -> str | None:
    """The `category_mapping` that suits `conversation`. None if it is discarded or its folder is already decided."""
    if conversation.folder_id or conversation.folder_user_set or conversation.discarded:
        return None
    category = get_enum_names(Category.DESCRIPTOR).get(conversation.structured.category)
    return next(
        (mapping for mapping, folder in SYSTEM_FOLDER_BY_MAPPING.items() if category in folder.categories), None
    )


def find_system_folder(folders: Sequence[Folder], mapping: object) -> Folder | None:
    return next((folder for folder in folders if folder.is_system and folder.category_mapping == mapping), None)
