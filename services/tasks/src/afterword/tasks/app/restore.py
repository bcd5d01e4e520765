"""Restores exported records, ours or Omi's. A record that exists, or was deleted since the export, is skipped."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.restore import RestoreOutcome, parse_records
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.hashing import compute_hashed_id
from afterword.common.store import Document, Row
from afterword.tasks.app import reminders
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain import staged
from afterword.tasks.domain.candidate import (
    can_claim_identity,
    compute_candidate_id,
    is_accepted,
    is_erased,
    is_pending,
)
from afterword.tasks.domain.erasure import ERASED_TEXT
from afterword.tasks.domain.planning.citations import REMOVED_TEXT
from afterword.tasks.storage import action_items, candidates, section_records, tombstones
from afterword.tasks.storage.legacy import staged_rows
from afterword.tasks.storage.section_records import Record
from afterword.tasks.storage.sections import Section, require_section
from afterword.tasks.storage.tombstones import DeletionReason


async def restore_section(
    dependencies: TaskDependencies, owner: Owner, request: RestoreSectionRequest
) -> Counter[RestoreOutcome]:
    """Restore the records into the account's current generation. With `validate_only`, the result is empty.

    Raises InvalidArgumentError, before any write, for an unknown section or an invalid record.
    """
    await dependencies.accounts.open_account(owner)
    section = require_section(request.section)
    records = await parse_records(
        request.records,
        partial(section_records.parse_record, section),
        lambda index: f"{request.section}: record {index + 1} of this batch cannot be read",
    )
    if request.validate_only:
        return Counter()

    async def apply_restore(tx: AccountTransaction, batch: Sequence[Record]) -> Counter[RestoreOutcome]:
        generation = await get_generation(tx)
        rows = [section_records.build_row(tx, section, record, generation) for record in batch]
        await tx.get_many([path for row in rows for path in _list_related_paths(tx, section, row)])  # Prefetch.
        return Counter([await _restore_row(tx, section, row, restore_deleted=request.restore_deleted) for row in rows])

    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    return sum(await run_batched_transactions(run_transaction, records, apply_restore), Counter[RestoreOutcome]())


def _list_related_paths(tx: AccountTransaction, section: Section, row: Row) -> list[str]:
    """Return the paths of `row`, of the document that would block it, and of its parent (or of `row` again)."""
    if section.collection == tombstones.COLLECTION:
        blocker_path = tombstones.build_target_path(tx, row.path)
    else:
        blocker_path = tombstones.build_tombstone_path(tx, row.path)
    return [row.path, blocker_path, _get_parent_path(row.path) if section.parent_collection else row.path]


async def _restore_row(tx: AccountTransaction, section: Section, row: Row, *, restore_deleted: bool) -> RestoreOutcome:
    existing, blocker, parent = await tx.get_many(_list_related_paths(tx, section, row))
    is_orphan = section.parent_collection and not parent
    would_delete_row = blocker and section.collection == tombstones.COLLECTION
    if row.data.get("deleted") or is_orphan or would_delete_row:
        return RestoreOutcome.SKIPPED
    document = _choose_document(section, row.data, existing, blocker)
    if document is None:
        return RestoreOutcome.SKIPPED
    if (existing or blocker) and not restore_deleted:
        return RestoreOutcome.SKIPPED_DELETED
    if blocker:
        tx.delete(blocker.path)
    tx.put(row.path, document)
    await _rebuild_derived_state(tx, section, Row(row.path, document, 0))
    return RestoreOutcome.RESTORED


def _choose_document(
    section: Section, exported: Document, existing: Row | None, tombstone: Row | None
) -> Document | None:
    """Return the document to store, or None if `exported` adds nothing or was replaced."""
    if existing:
        return _undo_deletion(section, existing.data, exported)
    is_replaced = tombstone and tombstones.decode_tombstone(tombstone).reason is DeletionReason.REPLACED
    return None if is_replaced else exported


def _undo_deletion(section: Section, stored: Document, exported: Document) -> Document | None:
    """Return `stored` with the content that a deletion removed from it, or None if `exported` has none."""
    if section.collection == candidates.COLLECTION:
        return exported if "deletion" in stored and "deletion" not in exported else None
    if section.collection == action_items.COLLECTION:
        return exported if stored.get("deleted") else None
    restored_texts = {
        name: value
        for name, value in exported.items()
        if _is_erased_text(stored.get(name)) and not _is_erased_text(value)
    }
    return stored | restored_texts if restored_texts else None


def _is_erased_text(value: Any) -> bool:
    return isinstance(value, str) and (ERASED_TEXT in value or value == REMOVED_TEXT)


async def _rebuild_derived_state(tx: AccountTransaction, section: Section, row: Row) -> None:
    """Rebuild the state that an export omits because it is derived from `row`."""
    match section.collection:
        case action_items.COLLECTION:
            _rebuild_task_state(tx, row)
        case candidates.COLLECTION:
            await _rebuild_identity_claim(tx, row)
        case staged_rows.COLLECTION:
            await _delete_erased_staged_candidate(tx, row.id)
        case "artifact_refs":
            await _advance_artifact_head(tx, row)


def _rebuild_task_state(tx: AccountTransaction, row: Row) -> None:
    task = action_items.decode_action_item(row)
    if task is None:
        return
    if derived_fields := action_items.build_derived_fields(task):
        tx.update(row.path, derived_fields)
    if to_datetime(task.due_at) > tx.now:
        reminders.publish_reminder_change(tx, task.id, None, task)


async def _rebuild_identity_claim(tx: AccountTransaction, row: Row) -> None:
    """The newest pending or accepted Candidate of an identity holds its claim."""
    candidate = candidates.decode_candidate(row)
    if candidate is None or not can_claim_identity(candidate) or not (is_pending(candidate) or is_accepted(candidate)):
        return
    claimant = await candidates.get_identity_claimant(tx, candidate)
    if claimant is None or to_datetime(claimant.created_at) < to_datetime(candidate.created_at):
        candidates.claim_identity(tx, candidate)


async def _delete_erased_staged_candidate(tx: AccountTransaction, row_id: str) -> None:
    """Deleting the staged row `row_id` left a rejected Candidate, which would hide the restored row."""
    generation = await get_generation(tx)
    idempotency_key = staged.build_idempotency_key(row_id)
    candidate = await candidates.get_candidate(tx, compute_candidate_id(tx.uid, generation, idempotency_key))
    if candidate and is_erased(candidate) and not is_accepted(candidate):
        for path in candidates.build_paths_for_key(tx, generation, idempotency_key):
            tx.delete(path)


async def _advance_artifact_head(tx: AccountTransaction, row: Row) -> None:
    """Point the head of the artifact's logical key at `row`, if that is its highest version."""
    version = row.data.get("version")
    if not isinstance(version, int):
        return
    logical_key = row.data.get("logical_key")
    workstream_path = _get_parent_path(row.path)
    _, _, workstream_id = workstream_path.rpartition("/")
    head_id = compute_hashed_id("artifact-head", tx.uid, workstream_id, logical_key)
    head_path = f"{workstream_path}/artifact_heads/{head_id}"
    head = await tx.get(head_path)
    if head is None or head.data["version"] < version:
        tx.put(head_path, {"logical_key": logical_key, "artifact_id": row.id, "version": version, "updated_at": tx.now})


def _get_parent_path(path: str) -> str:
    parent_path, _collection, _document_id = path.rsplit("/", 2)
    return parent_path
