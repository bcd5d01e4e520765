"""Categories, visibilities and tags, as released clients use them."""

import re

from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2 import Submission

DEFAULT_CATEGORY = "interesting"
_CURRENT_CATEGORIES = ("interesting", "system", "manual", "workflow")
_RETIRED_CATEGORIES = (
    *("core", "hobbies", "lifestyle", "interests", "habits"),
    *("work", "skills", "learnings", "other", "auto"),
)
CATEGORIES = {name: name for name in _CURRENT_CATEGORIES} | dict.fromkeys(_RETIRED_CATEGORIES, "system")
"""Maps each accepted name to the category that it is stored as."""
_OWNER_FACT_PATTERN = re.compile(
    r"\b(i|my|me|mine|we|our|user)\b|^(is|has|was|likes|loves|lives|works|prefers|enjoys|dislikes|wants)\b", re.I
)
_SCANNED_DIRECTORY_TAGS = {"projects", "documents", "downloads", "recent_file"}
_IMPORT_SOURCES = {
    *("gmail", "calendar", "google_calendar", "apple_notes", "local_files"),
    *("chatgpt", "claude", "chatgpt_memory_log", "claude_memory_log"),
}
_ACTIVITY_TAGS = {"activity", "focus", "screen", "screen_activity", "rewind", "distraction", "distracted"}
_ACTIVITY_PREFIXES = ("focused on ", "distracted on ", "viewing ")


def normalize_category(name: object) -> str:
    return CATEGORIES.get(name, DEFAULT_CATEGORY) if isinstance(name, str) else DEFAULT_CATEGORY


def infer_category(content: str) -> str:
    """Return `system` for a fact about the owner, and `interesting` otherwise."""
    return "system" if _OWNER_FACT_PATTERN.search(content) else DEFAULT_CATEGORY


def normalize_visibility(name: object) -> str:
    """An unknown value is `private`, because the owner did not choose to publish the memory."""
    return str(name) if name in ("public", "shared") else "private"


def is_file_scan_noise(submission: Submission) -> bool:
    tags = set(submission.tags)
    return {"local_files", "onboarding"} <= tags and not tags.isdisjoint(_SCANNED_DIRECTORY_TAGS)


def is_import(submission: Submission) -> bool:
    has_import_source = submission.source.strip().lower() in _IMPORT_SOURCES
    has_import_tag = any(tag in _IMPORT_SOURCES or tag == "import" for tag in map(str.lower, submission.tags))
    return has_import_source or (submission.has_import_metadata and has_import_tag)


def is_screen_activity(memory: Memory) -> bool:
    has_activity_tag = not _ACTIVITY_TAGS.isdisjoint(map(str.lower, memory.tags))
    return has_activity_tag or memory.content.lower().startswith(_ACTIVITY_PREFIXES)
