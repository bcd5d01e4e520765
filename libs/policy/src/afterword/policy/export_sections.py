"""The names of an export's sections, and the service that stores each. The names are keys in exported files."""

from afterword.common.settings import ServiceName

PROFILE = "profile"
PEOPLE = "people"
FOLDERS = "folders"
CHAT_MESSAGES = "chat_messages"

CONVERSATIONS = "conversations"
CONVERSATION_TOMBSTONES = "conversation_tombstones"
MEDIA = "media"

MEMORIES = "memories"
MEMORY_HISTORY = "memory_history"
MEMORY_TOMBSTONES = "memory_tombstones"

ACTION_ITEMS = "action_items"
TASK_TOMBSTONES = "task_tombstones"
GOALS = "goals"
WORKSTREAMS = "workstreams"
GOAL_EVENTS = "goal_events"
GOAL_HISTORY = "goal_history"
WORKSTREAM_EVENTS = "workstream_events"
WORKSTREAM_ARTIFACT_REFS = "workstream_artifact_refs"
WORKSTREAM_CHECKPOINTS = "workstream_continuation_checkpoints"

FLAT_TASK_DATA_SECTIONS = (
    "candidates",
    GOALS,
    WORKSTREAMS,
    "staged_tasks",
    "task_recurrence_inbox",
    "task_feedback",
    "task_outcomes",
    "task_interventions",
    "task_attention_overrides",
    "task_context_snapshots",
    "task_open_loop_snapshots",
    "chat_first_proactive_intents",
    "chat_first_deferrals",
)
"""Each is stored in a collection of the same name, directly under the account."""
NESTED_TASK_DATA_SECTIONS = (
    GOAL_EVENTS,
    GOAL_HISTORY,
    WORKSTREAM_EVENTS,
    WORKSTREAM_ARTIFACT_REFS,
    WORKSTREAM_CHECKPOINTS,
)
"""Each is stored in a subcollection of a goal or a workstream, so its records carry `parent_id`."""
TASK_DATA_SECTIONS = (*FLAT_TASK_DATA_SECTIONS, *NESTED_TASK_DATA_SECTIONS)
"""The keys of an export's `task_data` object, in file order."""

TOMBSTONE_SECTIONS = (CONVERSATION_TOMBSTONES, MEMORY_TOMBSTONES, TASK_TOMBSTONES)

SERVICE_BY_SECTION: dict[str, ServiceName] = {
    PROFILE: "privacy",
    PEOPLE: "conversations",
    FOLDERS: "conversations",
    CONVERSATION_TOMBSTONES: "conversations",
    CONVERSATIONS: "conversations",
    MEDIA: "conversations",
    MEMORY_TOMBSTONES: "memory",
    MEMORIES: "memory",
    MEMORY_HISTORY: "memory",
    TASK_TOMBSTONES: "tasks",
    **dict.fromkeys((GOALS, WORKSTREAMS, ACTION_ITEMS, *TASK_DATA_SECTIONS), "tasks"),
    CHAT_MESSAGES: "privacy",
}
"""In restore order: a record is restored after the records that it refers to."""
