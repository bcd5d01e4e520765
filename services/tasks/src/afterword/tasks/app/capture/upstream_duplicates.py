"""Keeps one record for each commitment of an adopted conversation that Omi's backend has extracted too.

A record that Omi wrote before our capture is matched by that capture. One that it wrote afterwards is removed here,
since the owner may already have completed or deleted ours.
"""

from collections.abc import Sequence
from datetime import timedelta

from google.protobuf.timestamp_pb2 import Timestamp

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_datetime
from afterword.tasks.app import retraction, task_writes
from afterword.tasks.app.capture import signatures
from afterword.tasks.domain.candidate import get_linked_task_id, is_creation, is_pending
from afterword.tasks.domain.capture_matching import PreviousItem, Signature, match_items
from afterword.tasks.domain.extraction import Extraction
from afterword.tasks.storage.legacy import upstream_extraction
from afterword.tasks.storage.tombstones import DeletionReason, digest_terms

AUTOMATIC_CHANGE_PERIOD = timedelta(seconds=5)
"""Omi's rows have no `untouched` flag. A change within this period of a row's creation was not made by the owner."""


async def reconcile_upstream_rows(extraction: Extraction, tx: AccountTransaction, related: Sequence[Candidate]) -> None:
    """Delete each new row of Omi's that repeats an item that one of `related` captured, and list the others."""
    conversation_id = extraction.conversation_id
    new_tasks = await upstream_extraction.list_new_tasks(tx, conversation_id)
    started_at = to_datetime(extraction.source.started_at)
    new_candidates = await upstream_extraction.list_new_candidates(tx, conversation_id, started_at)
    linked_ids = set(map(get_linked_task_id, [*related, *new_candidates]))
    unmodified: list[PreviousItem[Candidate | ActionItem]] = [
        PreviousItem(Signature(digest_terms(tx, task.description)), task)
        for task in new_tasks
        if task.id not in linked_ids and _is_unmodified_task(task)
    ]
    unmodified += [
        PreviousItem(await signatures.load_candidate_signature(tx, candidate, conversation_id, ()), candidate)
        for candidate in new_candidates
        if await _is_unmodified_candidate(tx, candidate)
    ]
    for match in filter(None, match_items(_list_captured_signatures(extraction, tx, related), unmodified)):
        if isinstance(match.subject, Candidate):
            await retraction.detach_candidate(tx, match.subject, conversation_id, DeletionReason.REPLACED)
        else:
            await task_writes.retract_task(tx, match.subject, DeletionReason.REPLACED)
    task_ids = [task.id for task in new_tasks] + list(filter(None, map(get_linked_task_id, new_candidates)))
    await upstream_extraction.mark_seen(tx, task_ids, [candidate.candidate_id for candidate in new_candidates])


def _list_captured_signatures(
    extraction: Extraction, tx: AccountTransaction, related: Sequence[Candidate]
) -> list[Signature]:
    captured_ids = {capture.item_id for candidate in related for capture in candidate.captures}
    return [
        signatures.build_item_signature(tx, item, extraction.anchors[item.id])
        for item in extraction.items.values()
        if item.id in captured_ids
    ]


async def _is_unmodified_candidate(tx: AccountTransaction, candidate: Candidate) -> bool:
    """Whether it proposes a new task, and is pending or was accepted by Omi's policy."""
    if task := await retraction.get_created_task(tx, candidate):
        return _is_automatic(candidate.created_at, candidate.resolved_at) and _is_unmodified_task(task)
    return is_creation(candidate) and is_pending(candidate)


def _is_unmodified_task(task: ActionItem) -> bool:
    return not (task.completed or task.deleted) and _is_automatic(task.created_at, task.updated_at)


def _is_automatic(created_at: Timestamp, changed_at: Timestamp) -> bool:
    return to_datetime(changed_at) - to_datetime(created_at) < AUTOMATIC_CHANGE_PERIOD
