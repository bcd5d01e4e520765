"""Who may read and change a memory. The same policy applies to every account and every row format."""

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.memory.v1.item_pb2 import MEMORY_STATUS_SUPERSEDED, PROCESSING_STATE_PROCESSED, Item
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.common.errors import LockedError, NotFoundError, PermissionDeniedError
from afterword.memory.domain import lifecycle
from afterword.policy.access import can_read_restricted
from afterword.policy.labels import has_restricted_label, has_secret_label
from afterword.policy.restricted import is_restricted_text
from afterword.policy.secrets import has_secret_value

MEMORY_NOT_FOUND = "Memory not found"
PREVIEW_LENGTH = 70


def is_restricted(item: Item) -> bool:
    """Checks captured text as well as the labels, because Omi's historical rows have no labels."""
    is_captured = not item.submitted
    return has_restricted_label(item.sensitivity_labels) or (is_captured and is_restricted_text(item.memory.content))


def is_live(item: Item) -> bool:
    """Whether `item` is active, not rejected and not invalidated. Exports put other items in `memory_history`."""
    return lifecycle.is_active(item) and not lifecycle.is_rejected(item) and not item.memory.HasField("invalid_at")


def is_current(item: Item) -> bool:
    """Whether first-party apps list `item`, in any layer."""
    is_ready = item.processing_state == PROCESSING_STATE_PROCESSED or (lifecycle.is_pending(item) and item.submitted)
    return is_ready and is_live(item) and not has_secret_label(item.sensitivity_labels)


def is_searchable(item: Item) -> bool:
    return is_current(item) and not lifecycle.is_archived(item) and not item.memory.is_locked


def is_shareable(item: Item) -> bool:
    """Whether the content of `item` may be sent to a model, the graph or another service."""
    is_readable = is_current(item) and not item.memory.is_locked
    return is_readable and not is_restricted(item) and not has_secret_value(item.memory.content)


def is_first_party(owner: Owner) -> bool:
    """Whether the caller is one of the owner's own apps, and not a key, an MCP client or an integration."""
    return owner.surface == SURFACE_APP


def is_on_device(memory: Memory, device_id: str) -> bool:
    """A memory with no device id matches every `device_id`."""
    device_ids = {memory.primary_capture_device, *memory.capture_device_ids}
    device_ids.update(evidence.client_device_id for evidence in memory.evidence)
    return device_id in device_ids or not any(device_ids)


def can_access(owner: Owner, item: Item) -> bool:
    can_read_layer = is_first_party(owner) or not lifecycle.is_archived(item)
    return can_read_layer and (can_read_restricted(owner) or not is_restricted(item))


def can_read_history(owner: Owner, item: Item) -> bool:
    has_history = lifecycle.is_active(item) or item.status == MEMORY_STATUS_SUPERSEDED
    return has_history and is_first_party(owner) and not has_secret_label(item.sensitivity_labels)


def require_first_party(owner: Owner, operation: str) -> None:
    """Raises PermissionDeniedError, with `operation` in its message, for any other caller."""
    if not is_first_party(owner):
        raise PermissionDeniedError(f"Only the owner's own apps can {operation}")


def require_visible(owner: Owner, item: Item | None) -> Item:
    """Raises NotFoundError if `item` is missing, inactive or not accessible to `owner`."""
    if item is None or not lifecycle.is_active(item) or not can_access(owner, item):
        raise NotFoundError(MEMORY_NOT_FOUND)
    return item


def require_unlocked(item: Item) -> None:
    if item.memory.is_locked:
        raise LockedError("A paid plan is required to access this memory.")


def require_editable(owner: Owner, item: Item | None) -> Item:
    """Raises NotFoundError as `require_visible` does, and LockedError if `item` is locked."""
    item = require_visible(owner, item)
    require_unlocked(item)
    return item


def to_client_memory(item: Item) -> Memory:
    """Return `item.memory`, or for a locked item a truncated preview without the fields derived from the full text."""
    if not item.memory.is_locked:
        return item.memory
    preview = Memory()
    preview.CopyFrom(item.memory)
    if len(preview.content) > PREVIEW_LENGTH:
        preview.content = preview.content[:PREVIEW_LENGTH] + "..."
        for field_name in ("headline", "arguments", "qualifiers"):
            preview.ClearField(field_name)
    return preview
