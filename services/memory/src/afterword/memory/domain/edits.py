"""The changes that the owner can make to a memory."""

from datetime import datetime

from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2 import UpdateMemoryRequest
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError
from afterword.memory.domain import classification, lifecycle, policy
from afterword.policy.labels import SECRET_LABELS
from afterword.policy.restricted import find_labels

_FORMER_SECRET_LABEL = "identity_authentication"


def validate_update(update: UpdateMemoryRequest) -> None:
    if update.HasField("content") and not update.content.strip():
        raise InvalidArgumentError("content must not be empty")
    if update.HasField("visibility") and update.visibility not in ("public", "private"):
        raise FailedPreconditionError("Invalid visibility value")


def apply_update(item: Item, update: UpdateMemoryRequest, now: datetime) -> None:
    """Apply each field that is set in `update`. One that changes nothing adds no ledger entry and keeps `updated_at`.

    Raises TooLargeError if the result exceeds the size limit.
    """
    if update.HasField("content"):
        _update_content(item, update.content.strip(), now)
    actions = _update_attributes(item, update)
    if update.HasField("archived"):
        _update_layer(item, now, should_archive=update.archived)
    for action in actions:
        lifecycle.append_ledger_entry(item, action, now)
    if actions:
        lifecycle.advance_updated_at(item, now)
    _update_read_state(item.memory, update)
    item.touched |= bool(actions) or item.memory.is_dismissed
    lifecycle.require_size_limit(item)


def edit_content(item: Item, content: str, now: datetime) -> None:
    """Replace the content with the owner's text, keep the labels, and send `item` back to Short-term."""
    memory = item.memory
    lifecycle.append_ledger_entry(item, "edited", now, previous_content=memory.content)
    retain_labels(item)
    replace_content(item, content)
    memory.manually_added = True
    memory.edited = True
    mark_confirmed(item)
    item.asserted_at.FromDatetime(now)
    lifecycle.reset_to_short_term(item, now, is_pending=True)


def mark_confirmed(item: Item) -> None:
    """Record that the owner approved the content, which from now on counts as submitted."""
    item.memory.reviewed = True
    item.memory.user_review = True
    item.submitted = True
    item.touched = True


def retain_labels(item: Item) -> None:
    """Store the labels that the captured text implies. Call before setting `submitted`, which ends text checks.

    A secret label would hide the memory from the owner too, so it is converted to a restricted label.
    """
    labels = set(item.sensitivity_labels)
    if not item.submitted:
        labels.update(find_labels(item.memory.content))
    item.sensitivity_labels[:] = sorted({_FORMER_SECRET_LABEL if label in SECRET_LABELS else label for label in labels})


def replace_content(item: Item, content: str) -> None:
    """Also clears the fields that were derived from the previous content."""
    item.memory.content = content
    for memory_field in ("headline", "predicate", "arguments", "qualifiers", "object_entity_ids"):
        item.memory.ClearField(memory_field)
    for item_field in ("assertion", "unresolved", "confidence", "vector", "vector_model"):
        item.ClearField(item_field)


def _update_content(item: Item, content: str, now: datetime) -> None:
    is_confirmed = item.submitted and item.memory.user_review and policy.is_searchable(item)
    if content != item.memory.content or not is_confirmed:
        edit_content(item, content, now)
        lifecycle.advance_updated_at(item, now)


def _update_attributes(item: Item, update: UpdateMemoryRequest) -> list[str]:
    """Return the ledger action of each attribute that changed."""
    memory = item.memory
    actions = []
    if update.HasField("visibility") and update.visibility != memory.visibility:
        memory.visibility = update.visibility
        actions.append(f"made_{update.visibility}")
    category = classification.normalize_category(update.category)
    if update.HasField("category") and category != memory.category:
        memory.category = category
        actions.append("recategorised")
    if update.HasField("tags") and list(update.tags.values) != list(memory.tags):
        memory.tags[:] = update.tags.values
        actions.append("tagged")
    if update.HasField("is_baseline") and update.is_baseline != memory.is_baseline:
        memory.is_baseline = update.is_baseline
        actions.append("baseline_set" if update.is_baseline else "baseline_cleared")
    has_same_review = memory.reviewed and memory.HasField("user_review") and update.user_review == memory.user_review
    if update.HasField("user_review") and not has_same_review:
        item.unsettled |= lifecycle.is_rejected(item)
        memory.reviewed = True
        memory.user_review = update.user_review
        actions.append("approved" if update.user_review else "rejected")
    return actions


def _update_layer(item: Item, now: datetime, *, should_archive: bool) -> None:
    if should_archive == lifecycle.is_archived(item):
        return
    if should_archive:
        lifecycle.archive_item(item, "archived", now)
    else:
        lifecycle.reset_to_short_term(item, now)
        lifecycle.append_ledger_entry(item, "unarchived", now)
    item.touched = True
    lifecycle.advance_updated_at(item, now)


def _update_read_state(memory: Memory, update: UpdateMemoryRequest) -> None:
    """Setting either flag makes both present. `updated_at` is kept, so that reading a list does not reorder it."""
    if update.HasField("is_read") or update.HasField("is_dismissed"):
        memory.is_read = update.is_read if update.HasField("is_read") else memory.is_read
        memory.is_dismissed = update.is_dismissed if update.HasField("is_dismissed") else memory.is_dismissed
