"""The layout of an export file."""

from afterword.common.errors import InvalidArgumentError
from afterword.policy.export_sections import (
    ACTION_ITEMS,
    CHAT_MESSAGES,
    CONVERSATIONS,
    FOLDERS,
    MEMORIES,
    MEMORY_HISTORY,
    PEOPLE,
    TOMBSTONE_SECTIONS,
)

FORMAT_VERSION_KEY = "format_version"
FORMAT_VERSION = 2
"""Omi's exports and those of format 1 have no such key. It is written first, so that it is read before any record."""
JSON_NAME = "omi-export.json"
MEDIA_DIRECTORY = "media/"
TASK_DATA = "task_data"
UNREADABLE_ROWS_KEY = "unreadable_rows"

STATE_SECTIONS = (*TOMBSTONE_SECTIONS, MEMORY_HISTORY)
"""These hold no live records: they make a restored account behave as the original did."""
BEFORE_TASK_DATA = (*TOMBSTONE_SECTIONS, CONVERSATIONS, MEMORIES, PEOPLE, ACTION_ITEMS)
"""Tombstones are read first. Read later, they could hide the exported sources of a merge whose result was missed."""
AFTER_TASK_DATA = (CHAT_MESSAGES, FOLDERS, MEMORY_HISTORY)


def check_format_version(version: object) -> None:
    """Raises InvalidArgumentError unless this release can read `version`."""
    if type(version) is not int or version < 1:
        raise InvalidArgumentError(f"{FORMAT_VERSION_KEY} must be a positive integer")
    if version > FORMAT_VERSION:
        raise InvalidArgumentError(
            f"The export has {FORMAT_VERSION_KEY} {version}, and this server reads up to {FORMAT_VERSION}. "
            "Upgrade Afterword to import it."
        )
