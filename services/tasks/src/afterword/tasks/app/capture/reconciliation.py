"""Reconciles Candidates and tasks with a conversation's extraction.

Each step is one transaction that reads the stored state and processes one batch of the remaining work, so steps can
be repeated, interrupted or run by two replicas concurrently. New tasks are captured first, then task updates, and only
then is anything removed.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.errors import UnavailableError
from afterword.sync.anchors import Statement, locate_statements
from afterword.sync.conversation_sync import SourceUpdate
from afterword.tasks.app import retraction
from afterword.tasks.app.batches import BATCH_SIZE
from afterword.tasks.app.capture import signatures, upstream_duplicates
from afterword.tasks.app.capture.context import CaptureContext
from afterword.tasks.app.capture.items import capture_item
from afterword.tasks.app.capture.signatures import PreviousRecord
from afterword.tasks.app.control import get_control, get_generation, save_control_if_missing
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain import lineage
from afterword.tasks.domain.candidate import get_linked_task_id, is_erased, is_pending, is_workstream_proposal
from afterword.tasks.domain.capture_matching import PreviousItem, Signature, match_items, score_similarity
from afterword.tasks.domain.capture_policy import is_task_update
from afterword.tasks.domain.evidence import CitationMoves
from afterword.tasks.domain.extraction import Extraction, is_replaceable
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import action_items, candidates, tombstones
from afterword.tasks.storage.tombstones import DeletionReason

type _Step = Callable[[TaskDependencies, Extraction, AccountTransaction], Awaitable[int]]
"""Processes one batch of Candidates, and returns how many remain."""


async def reconcile_extraction(dependencies: TaskDependencies, update: SourceUpdate) -> None:
    """Raises UnavailableError while the control row is malformed, so that the event is retried after its repair."""
    source = update.source
    extraction = _build_extraction(source)

    async def run_until_done(step: _Step) -> None:
        while await update.run_transaction(partial(step, dependencies, extraction)):
            pass

    if source.HasField("restored_at"):
        await run_until_done(_clear_outdated_dismissals)
    if source.is_adopted:
        await update.run_transaction(partial(_reconcile_upstream_rows, dependencies, extraction))
    captured_ids: set[str] = set()
    while len(captured_ids) < len(extraction.items):
        apply_capture = partial(_capture_batch, dependencies, extraction, update.moves, captured_ids)
        captured_ids = await update.run_transaction(apply_capture)
    if not source.HasField("extraction"):
        return
    await run_until_done(_detach_obsolete_candidates)
    if not extraction.items and not source.unextracted_ids:
        await run_until_done(_mark_candidates_retained)


def _build_extraction(source: Source) -> Extraction:
    items = {item.id: item for item in source.extraction.tasks if item.description.strip()}
    statements = [Statement(item.description, item.source_segment_ids) for item in items.values()]
    anchors = dict(zip(items, locate_statements(source.segments, statements), strict=True))
    return Extraction(source, items, anchors)


async def _clear_outdated_dismissals(
    dependencies: TaskDependencies, extraction: Extraction, tx: AccountTransaction
) -> int:
    """Discard the deletions and rejections that precede the owner's resubmission of the conversation."""
    restored_at = to_datetime(extraction.source.restored_at)
    outdated = []
    for candidate in await _list_related_candidates(dependencies, extraction, tx):
        dismissed_at = candidate.deletion.deleted_at if is_erased(candidate) else candidate.resolved_at
        if await signatures.is_dismissed(tx, candidate) and to_datetime(dismissed_at) < restored_at:
            outdated.append(candidate)
    remaining_count = await _detach_batch(extraction, tx, outdated)
    for tombstone in await tombstones.list_by_conversations(tx, [extraction.conversation_id]):
        if tombstone.deleted_at < restored_at:
            tombstones.clear_source(tx, tombstone)
    return remaining_count


async def _capture_batch(
    dependencies: TaskDependencies,
    extraction: Extraction,
    moves: CitationMoves,
    captured_ids: set[str],
    tx: AccountTransaction,
) -> set[str]:
    """Capture one batch of the items that are not in `captured_ids`. Returns the ids of all captured items."""
    control = await get_control(tx)
    if control.is_malformed:
        raise UnavailableError("The task control row is malformed")
    related = await _list_related_candidates(dependencies, extraction, tx)
    stored_ids = {item.id for candidate in related for item in extraction.list_current_items(candidate)}
    captured_ids = captured_ids | stored_ids
    remaining_items = [item for item in extraction.items.values() if item.id not in captured_ids]
    if not remaining_items:
        return captured_ids
    previous_records = await _match_previous_records(tx, extraction, moves, related)
    new_task_items = [item for item in remaining_items if not is_task_update(item)]
    open_tasks = []
    if not new_task_items:
        open_tasks = (await dependencies.task_cache.get(tx)).list_records(action_items.INCOMPLETE)
    save_control_if_missing(tx, control)
    context = CaptureContext(tx, extraction, control.generation, open_tasks)
    batch = (new_task_items or remaining_items)[:BATCH_SIZE]
    for item in batch:
        await capture_item(context, item, previous_records.get(item.id))
    return captured_ids | {item.id for item in batch}


async def _reconcile_upstream_rows(
    dependencies: TaskDependencies, extraction: Extraction, tx: AccountTransaction
) -> None:
    related = await _list_related_candidates(dependencies, extraction, tx)
    await upstream_duplicates.reconcile_upstream_rows(extraction, tx, related)


async def _detach_obsolete_candidates(
    dependencies: TaskDependencies, extraction: Extraction, tx: AccountTransaction
) -> int:
    """Remove the unmodified Candidates whose items are no longer extracted.

    An incomplete extraction removes only those whose segments the owner has corrected.
    """
    obsolete = []
    unmatched = []
    modified_signatures = []
    for candidate in await _list_related_candidates(dependencies, extraction, tx):
        current_items = extraction.list_current_items(candidate)
        if not is_replaceable(candidate, await retraction.get_created_task(tx, candidate)):
            modified_signatures += [
                signatures.build_item_signature(tx, item, extraction.anchors[item.id]) for item in current_items
            ]
        elif current_items:
            continue
        elif any(map(extraction.is_corrected, extraction.list_related_captures(candidate))):
            obsolete.append(candidate)
        elif extraction.is_complete and not candidate.retained:
            unmatched.append(candidate)
    for candidate in unmatched:
        # If two similar tasks are now extracted as one item, and the owner has modified that one, the other remains.
        signature = await _load_signature(tx, extraction, candidate)
        if not any(score_similarity(signature, modified) for modified in modified_signatures):
            obsolete.append(candidate)
    return await _detach_batch(extraction, tx, obsolete)


async def _mark_candidates_retained(
    dependencies: TaskDependencies, extraction: Extraction, tx: AccountTransaction
) -> int:
    """An empty extraction removes no Candidate, now or after a merge combines it with a non-empty one."""
    related = await _list_related_candidates(dependencies, extraction, tx)
    unmarked = [candidate for candidate in related if candidate.untouched and not candidate.retained]
    for candidate in unmarked[:BATCH_SIZE]:
        candidates.save_candidate(tx, replace_fields(candidate, retained=True))
    return len(unmarked[BATCH_SIZE:])


async def _detach_batch(extraction: Extraction, tx: AccountTransaction, obsolete: Sequence[Candidate]) -> int:
    """Detach one batch of `obsolete` from the conversation, and return how many remain."""
    for candidate in obsolete[:BATCH_SIZE]:
        await retraction.detach_candidate(tx, candidate, extraction.conversation_id, DeletionReason.REPLACED)
    return len(obsolete[BATCH_SIZE:])


async def _list_related_candidates(
    dependencies: TaskDependencies, extraction: Extraction, tx: AccountTransaction
) -> list[Candidate]:
    """Return the task Candidates that originate in the conversation or its items, and prefetch their tasks."""
    generation = await get_generation(tx)
    cached_candidates = await dependencies.candidate_cache.get(tx)
    groups = [
        candidates.build_conversation_group(extraction.conversation_id),
        *map(candidates.build_item_group, extraction.items),
    ]
    candidate_ids = dict.fromkeys(
        candidate.candidate_id for group in groups for candidate in cached_candidates.list_records(group)
    )
    stored = filter(None, await candidates.get_candidates(tx, list(candidate_ids)))
    related = [candidate for candidate in stored if _is_related(extraction, candidate, generation)]
    await action_items.get_action_items(tx, list(filter(None, map(get_linked_task_id, related))))
    return related


def _is_related(extraction: Extraction, candidate: Candidate, generation: int) -> bool:
    is_stale_proposal = is_pending(candidate) and candidate.account_generation != generation
    if is_stale_proposal or is_workstream_proposal(candidate):
        return False
    has_related_capture = bool(extraction.list_related_captures(candidate))
    return has_related_capture or lineage.get_origin_conversation_id(candidate) == extraction.conversation_id


async def _match_previous_records(
    account: Account, extraction: Extraction, moves: CitationMoves, related: Sequence[Candidate]
) -> dict[str, PreviousRecord]:
    """Return the record that each item matches, by item id. Ties prefer Candidates, then tasks, then tombstones."""
    previous_items: list[PreviousItem[PreviousRecord]] = [
        PreviousItem(await _load_signature(account, extraction, candidate), candidate) for candidate in related
    ]
    previous_items += await signatures.list_previous_tasks(account, extraction.conversation_id, related)
    previous_items += await signatures.list_previous_tombstones(account, extraction.source, moves)
    item_signatures = [
        signatures.build_item_signature(account, item, extraction.anchors[item.id])
        for item in extraction.items.values()
    ]
    matches = match_items(item_signatures, previous_items)
    return {item_id: match.subject for item_id, match in zip(extraction.items, matches, strict=True) if match}


async def _load_signature(account: Account, extraction: Extraction, candidate: Candidate) -> Signature:
    captures = extraction.list_related_captures(candidate)
    return await signatures.load_candidate_signature(account, candidate, extraction.conversation_id, captures)
