"""Updates Candidates and tasks when a conversation that they cite is moved, locked, reprocessed or deleted."""

from collections.abc import Iterable

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.conversations.v1.source_service_pb2 import CitationMove
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_ACTION_UPDATE, Candidate, Capture
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.tasks.domain import evidence
from afterword.tasks.domain.candidate import (
    MAX_EVIDENCE_REFS,
    get_task_fields,
    is_accepted,
    is_pending,
    list_all_evidence,
)
from afterword.tasks.domain.disclosure import get_candidate_labels, get_task_labels
from afterword.tasks.domain.evidence import CitationKey, CitationMoves
from afterword.tasks.domain.ids import normalize_description
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import MANUAL_SOURCE


def get_origin_conversation_id(candidate: Candidate) -> str | None:
    """Return the id of the conversation that the Candidate's text came from, or None for another origin."""
    return evidence.get_conversation_id(candidate.evidence_refs[0])


def get_task_conversation_id(task: ActionItem) -> str:
    """Fall back to the first evidence, since tasks that Omi created from Candidates have no `conversation_id`."""
    first_ref = task.provenance[0] if task.candidate_id and task.provenance else EvidenceRef()
    return task.conversation_id or evidence.get_conversation_id(first_ref) or ""


def get_primary_citation(task: ActionItem) -> CitationKey:
    """Return the citation of the task's own conversation. It determines the task's successor in a split."""
    return task.conversation_id, evidence.find_cited_segment_ids(task.provenance, task.conversation_id)


def is_unanchored_deletion(candidate: Candidate) -> bool:
    """Whether `candidate` is erased, and has terms that have not been located in its conversation's transcript."""
    has_anchor = any(capture.anchor.word_ids for capture in candidate.captures)
    return bool(candidate.deletion.terms and get_origin_conversation_id(candidate)) and not has_anchor


def move_task_citations(task: ActionItem, moves: CitationMoves, successor_id: str) -> ActionItem:
    if get_primary_citation(task) in moves:
        task = replace_fields(task, conversation_id=successor_id)
    return replace_fields(task, provenance=_move_refs(task.provenance, moves, successor_id))


def move_candidate_citations(candidate: Candidate, moves: CitationMoves, successor_id: str) -> Candidate:
    return replace_fields(
        candidate,
        evidence_refs=_move_refs(candidate.evidence_refs, moves, successor_id),
        captures=[_move_capture(capture, moves, successor_id) for capture in candidate.captures],
    )


def move_anchor(anchor: Anchor, move: CitationMove) -> Anchor | None:
    """Return `anchor` with its segment's id in the successor, or None if that id cannot be determined."""
    old_segment_ids = list(move.old.segment_ids)
    if len(old_segment_ids) == len(move.segment_ids) and anchor.segment_id in old_segment_ids:
        return replace_fields(anchor, segment_id=move.segment_ids[old_segment_ids.index(anchor.segment_id)])
    return anchor if anchor.segment_id in move.segment_ids else None


def apply_lock_to_task(task: ActionItem, conversation_id: str, is_locked: bool) -> ActionItem:
    """Copy the lock state of the task's own conversation. A manual task does not inherit it."""
    inherits_lock = get_task_conversation_id(task) == conversation_id and task.source != MANUAL_SOURCE
    return replace_fields(task, is_locked=is_locked) if inherits_lock else task


def apply_lock_to_candidate(candidate: Candidate, conversation_id: str, is_locked: bool) -> Candidate:
    """Copy the lock state to the conversation's captures, and to `candidate` if the conversation is its origin."""
    captures = [
        replace_fields(capture, is_locked=is_locked) if capture.evidence.id == conversation_id else capture
        for capture in candidate.captures
    ]
    is_origin = get_origin_conversation_id(candidate) == conversation_id
    return replace_fields(candidate, captures=captures, is_locked=is_locked if is_origin else candidate.is_locked)


def remove_conversation_from_candidate(candidate: Candidate, conversation_id: str) -> Candidate | None:
    """Return None if `conversation_id` is its origin or only evidence, and it cites no other conversation."""
    refs = evidence.merge_evidence(evidence.exclude_conversation(list_all_evidence(candidate), conversation_id))
    captures = [capture for capture in candidate.captures if capture.evidence.id != conversation_id]
    if not refs or get_origin_conversation_id(candidate) == conversation_id:
        if not evidence.list_citations(refs):
            return None
        refs.sort(key=lambda ref: not evidence.get_conversation_id(ref))
        new_origin_id = refs[0].id
        is_locked = any(capture.is_locked for capture in captures if capture.evidence.id == new_origin_id)
        candidate = replace_fields(candidate, is_locked=is_locked)
    return replace_fields(candidate, evidence_refs=refs[:MAX_EVIDENCE_REFS], captures=captures, quote="")


def remove_conversation_from_task(
    task: ActionItem, conversation_id: str, remaining_candidate: Candidate | None = None
) -> ActionItem | None:
    """Return None if `task` belongs to `conversation_id`, unless `remaining_candidate` supplies a new conversation."""
    is_own_conversation = get_task_conversation_id(task) == conversation_id
    task = replace_fields(task, provenance=evidence.exclude_conversation(task.provenance, conversation_id))
    if not is_own_conversation:
        return task
    if remaining_candidate is None:
        return None
    new_origin_id = get_origin_conversation_id(remaining_candidate)
    return replace_fields(task, conversation_id=new_origin_id, is_locked=remaining_candidate.is_locked)


def has_owner_text(task: ActionItem, creator: Candidate | None, changes: Iterable[Candidate]) -> bool:
    """Whether the owner typed or rewrote the description.

    Omi and format 1 did not record a rewrite. It shows as a description that differs from that of `creator`, the
    Candidate that created the task, and from those of the accepted `changes`.
    """
    if task.description_edited or task.source == MANUAL_SOURCE:
        return True
    if task.untouched or creator is None or creator.candidate_id != task.candidate_id:
        return False
    accepted = (creator, *filter(is_accepted, changes))
    proposed_descriptions = {normalize_description(get_task_fields(candidate).description) for candidate in accepted}
    return normalize_description(task.description) not in proposed_descriptions


def unlink_task(task: ActionItem, conversation_id: str, creator: Candidate | None) -> ActionItem:
    """Return `task` without its link, its lock and its evidence from `conversation_id`. It keeps its labels."""
    creator_labels = get_candidate_labels(creator) if creator else []
    return replace_fields(
        task,
        conversation_id=None,
        candidate_id=None,
        spoken_at=None,
        is_locked=False,
        provenance=evidence.exclude_conversation(task.provenance, conversation_id),
        description_edited=True,
        sensitivity_labels=sorted({*get_task_labels(task), *creator_labels}),
    )


def is_restatement(candidate: Candidate, descriptions: Iterable[str]) -> bool:
    """Whether `candidate` is a pending or accepted update, captured from speech, with one of `descriptions`."""
    is_active_capture = bool(candidate.captures) and (is_pending(candidate) or is_accepted(candidate))
    description = normalize_description(candidate.task_change.description)
    has_same_description = description in map(normalize_description, descriptions)
    return is_active_capture and candidate.proposed_action == CANDIDATE_ACTION_UPDATE and has_same_description


def transfer_task(task: ActionItem, conversation_id: str, restatement: Candidate) -> ActionItem:
    """Move `task` from `conversation_id` to the conversation of `restatement`. No extraction replaces it there."""
    remaining_refs = evidence.exclude_conversation(task.provenance, conversation_id)
    return replace_fields(
        task,
        conversation_id=get_origin_conversation_id(restatement),
        is_locked=restatement.is_locked,
        provenance=evidence.merge_evidence(remaining_refs, restatement.evidence_refs),
        candidate_id=None,
        untouched=False,
    )


def replace_captures(candidate: Candidate, old_captures: list[Capture], new_capture: Capture) -> Candidate:
    """Return `candidate` with `new_capture` and its evidence in place of `old_captures` and theirs."""
    other_captures = [capture for capture in candidate.captures if capture not in old_captures]
    return replace_fields(
        candidate,
        captures=[*other_captures, new_capture],
        evidence_refs=_replace_refs(candidate.evidence_refs, old_captures, new_capture),
        retained=False,
    )


def replace_task_evidence(task: ActionItem, old_captures: list[Capture], new_capture: Capture) -> ActionItem:
    """Return `task` with the evidence and conversation of `new_capture` in place of those of `old_captures`."""
    if not task.conversation_id or task.conversation_id in (capture.evidence.id for capture in old_captures):
        task = replace_fields(task, conversation_id=new_capture.evidence.id)
    return replace_fields(task, provenance=_replace_refs(task.provenance, old_captures, new_capture))


def _replace_refs(refs: Iterable[EvidenceRef], old_captures: list[Capture], new_capture: Capture) -> list[EvidenceRef]:
    old_refs = [capture.evidence for capture in old_captures]
    return evidence.merge_evidence(new_capture.evidence if ref in old_refs else ref for ref in refs)


def _move_refs(refs: Iterable[EvidenceRef], moves: CitationMoves, successor_id: str) -> list[EvidenceRef]:
    return evidence.merge_evidence(evidence.move_ref(ref, moves, successor_id) for ref in refs)


def _move_capture(capture: Capture, moves: CitationMoves, successor_id: str) -> Capture:
    move = moves.get(evidence.build_citation_key(capture.evidence))
    if move is None:
        return capture
    return replace_fields(
        capture,
        evidence=evidence.move_ref(capture.evidence, moves, successor_id),
        anchor=move_anchor(capture.anchor, move),
        revision=None,
    )
