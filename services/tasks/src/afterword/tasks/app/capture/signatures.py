"""Builds the signatures of extracted items, and of the Candidates, tasks and tombstones that they may match.

Terms are keyed digests throughout, since a deleted task retains nothing else to compare.
"""

from collections.abc import Sequence

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate, Capture
from afterword.common.accounts.transaction import Account
from afterword.tasks.app import retraction
from afterword.tasks.app.tombstone_anchors import locate_terms
from afterword.tasks.domain import capture_policy, lineage
from afterword.tasks.domain.candidate import (
    NO_TARGET,
    is_accepted,
    is_creation,
    is_erased,
    is_rejected,
    list_all_evidence,
)
from afterword.tasks.domain.capture_matching import PreviousItem, Signature, collect_positions
from afterword.tasks.domain.erasure import DELETE_REASONS
from afterword.tasks.domain.evidence import CitationMoves
from afterword.tasks.domain.task import is_retired
from afterword.tasks.storage import action_items, tombstones
from afterword.tasks.storage.tombstones import Tombstone, digest_terms

type PreviousRecord = Candidate | ActionItem | Tombstone
"""What an earlier extraction of an item left. It is a task or a tombstone only if the item has no Candidate."""


def build_item_signature(account: Account, item: ExtractedTask, anchor: Anchor) -> Signature:
    return Signature(
        terms=digest_terms(account, item.description),
        item_ids=frozenset([item.id]),
        fingerprints=frozenset([capture_policy.compute_fingerprint(item)]),
        segment_ids=frozenset(item.source_segment_ids),
        is_task_update=capture_policy.is_task_update(item),
        positions=collect_positions([anchor]),
    )


async def is_deleted_by_owner(account: Account, candidate: Candidate) -> bool:
    """Whether the owner deleted `candidate` or its task. Omi and format 1 left such a Candidate unerased."""
    if is_erased(candidate) or candidate.resolution_reason in DELETE_REASONS:
        return True
    task = await retraction.get_created_task(account, candidate)
    return is_creation(candidate) and is_accepted(candidate) and (task is None or task.deleted)


async def is_dismissed(account: Account, candidate: Candidate) -> bool:
    return is_rejected(candidate) or await is_deleted_by_owner(account, candidate)


async def load_candidate_signature(
    account: Account, candidate: Candidate, conversation_id: str, captures: Sequence[Capture]
) -> Signature:
    """`captures` are those of the Candidate's captures that belong to `conversation_id`."""
    description = candidate.task_change.description
    is_task_update = (not is_creation(candidate) and not description) or candidate.held_reason == NO_TARGET
    if not description:
        target = await action_items.get_action_item(account, candidate.task_id)
        description = target.description if target else ""
    refs = [ref for ref in list_all_evidence(candidate) if ref.id == conversation_id]
    return Signature(
        terms=frozenset(candidate.deletion.terms) if is_erased(candidate) else digest_terms(account, description),
        item_ids=frozenset(capture.item_id for capture in captures),
        fingerprints=frozenset(capture.fingerprint for capture in captures),
        segment_ids=frozenset(segment_id for ref in refs for segment_id in ref.transcript_segment_ids),
        is_task_update=is_task_update,
        positions=collect_positions(capture.anchor for capture in captures),
        is_dismissed=await is_dismissed(account, candidate),
    )


async def list_previous_tasks(
    account: Account, conversation_id: str, candidates: Sequence[Candidate]
) -> list[PreviousItem[PreviousRecord]]:
    """Return the conversation's tasks that none of `candidates` created, with soft-deleted tasks last."""
    created_ids = {candidate.result_task_id for candidate in candidates if is_creation(candidate)}
    tasks = await action_items.list_by_conversation(account, conversation_id)
    return [
        PreviousItem(Signature(digest_terms(account, task.description), is_dismissed=task.deleted), task)
        for task in sorted(tasks, key=lambda task: task.deleted)
        if task.id not in created_ids and not is_retired(task)
    ]


async def list_previous_tombstones(
    account: Account, source: Source, moves: CitationMoves
) -> list[PreviousItem[PreviousRecord]]:
    """Return the tombstones of `source` and its ancestors, at their positions in `source`."""
    all_tombstones = await tombstones.list_by_conversations(account, [source.conversation_id, *source.ancestor_ids])
    located_anchors = _locate_tombstones(account, all_tombstones, source)
    previous_items: list[PreviousItem[PreviousRecord]] = []
    for tombstone in all_tombstones:
        anchor = tombstone.anchor
        segment_ids = frozenset(tombstone.cited_segment_ids)
        if segment_ids and tombstone.conversation_id != source.conversation_id:
            move = moves.get(tombstone.citation)
            if move is None:
                continue  # A split moved its segments to another conversation.
            anchor = lineage.move_anchor(anchor, move) or anchor
            segment_ids = frozenset(move.segment_ids)
        positions = collect_positions([located_anchors.get(tombstone.path, anchor)])
        signature = Signature(tombstone.terms, segment_ids=segment_ids, positions=positions, is_dismissed=True)
        previous_items.append(PreviousItem(signature, tombstone))
    return previous_items


def _locate_tombstones(account: Account, all_tombstones: Sequence[Tombstone], source: Source) -> dict[str, Anchor]:
    """Return an anchor in `source` for each unanchored tombstone, by path."""
    unanchored = [tombstone for tombstone in all_tombstones if tombstone.is_unanchored]
    if not unanchored:
        return {}
    anchors = locate_terms(account, [tombstone.terms for tombstone in unanchored], source.segments)
    return {tombstone.path: anchor for tombstone, anchor in zip(unanchored, anchors, strict=True)}
