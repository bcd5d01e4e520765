"""The paths and field names of the `conversations` collection."""

from afterword.api.conversations.v1.conversation_pb2 import ConversationSource
from afterword.common.accounts.transaction import Account
from afterword.common.codec import get_enum_names
from afterword.common.store import Row

CONVERSATIONS_COLLECTION = "conversations"

TRANSCRIPT_FIELD = "transcript_segments"
COMPRESSED_FIELD = "transcript_segments_compressed"
PROTECTION_LEVEL_FIELD = "data_protection_level"
WORKINGS_FIELD = "workings"
LENDER_IDS_FIELD = "audio_lender_ids"
"""An indexed copy of `ConversationAggregate.lender_ids`."""
PLAINTEXT_PHOTOS_FIELD = "plain_photos"
"""Marks a row whose transcript we have encrypted, while its historical photos may not be yet."""
SEPARATELY_STORED_FIELDS = frozenset({TRANSCRIPT_FIELD, "photos", "updated_at", "folder_name"})
"""The fields of the `Conversation` message that are not copied to or from the document."""

ENHANCED_LEVEL = "enhanced"
SOURCE_NAMES = tuple(get_enum_names(ConversationSource.DESCRIPTOR).values())
"""A tuple, because a stored value that is compared with it may be unhashable."""


def build_conversation_path(account: Account, conversation_id: str, *nested_segments: str) -> str:
    return account.build_path(CONVERSATIONS_COLLECTION, conversation_id, *nested_segments)


def is_live(row: Row | None) -> bool:
    return row is not None and not row.data.get("deleted")
