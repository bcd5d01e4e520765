"""The collections of an account: those behind each export section, and all that a purge deletes."""

from dataclasses import dataclass

from afterword.common.accounts.idempotency import MUTATION_RECEIPTS
from afterword.common.errors import InvalidArgumentError
from afterword.policy import export_sections
from afterword.sync.conversation_sync import get_marks_collection
from afterword.tasks.storage import action_items, candidates, integration_outbox, shares, tombstones
from afterword.tasks.storage.legacy import resolution_claims
from afterword.tasks.storage.planning.collections import COLLECTIONS as PLANNING_COLLECTIONS


@dataclass(frozen=True)
class Section:
    collection: str
    parent_collection: str | None = None
    """Set for a subcollection, whose records have a `parent_id`."""


_TOP_LEVEL_COLLECTIONS = (action_items.COLLECTION, tombstones.COLLECTION, *export_sections.FLAT_TASK_DATA_SECTIONS)
SECTIONS = {name: Section(name) for name in _TOP_LEVEL_COLLECTIONS} | {
    export_sections.GOAL_EVENTS: Section("events", "goals"),
    export_sections.GOAL_HISTORY: Section("goal_history", "goals"),
    export_sections.WORKSTREAM_EVENTS: Section("events", "workstreams"),
    export_sections.WORKSTREAM_ARTIFACT_REFS: Section("artifact_refs", "workstreams"),
    export_sections.WORKSTREAM_CHECKPOINTS: Section("continuation_checkpoints", "workstreams"),
}
PURGED_COLLECTIONS = sorted(
    {
        *_TOP_LEVEL_COLLECTIONS,
        *PLANNING_COLLECTIONS,
        candidates.ALIASES,
        candidates.IDENTITY_CLAIMS,
        resolution_claims.COLLECTION,
        integration_outbox.COLLECTION,
        shares.ACCEPTANCES,
        get_marks_collection("tasks"),
        MUTATION_RECEIPTS,
    }
)
"""Excludes the control row, which must report its generation until the privacy service's final sweep."""


def require_section(name: str) -> Section:
    """Raises InvalidArgumentError if this service does not store the section `name`."""
    if name not in SECTIONS:
        raise InvalidArgumentError(f"Tasks has no section named {name}")
    return SECTIONS[name]
