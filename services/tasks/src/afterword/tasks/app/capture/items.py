"""Captures one extracted item. Afterwards exactly one Candidate holds a capture of it."""

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import (
    CANDIDATE_STATUS_ACCEPTED,
    CANDIDATE_STATUS_REJECTED,
    Candidate,
    Capture,
)
from afterword.common.accounts.transaction import AccountTransaction
from afterword.tasks.app import erasure, proposals, resolutions, retraction, task_writes
from afterword.tasks.app.capture import targets
from afterword.tasks.app.capture.context import CaptureContext
from afterword.tasks.app.capture.signatures import PreviousRecord
from afterword.tasks.app.planning import task_erasure
from afterword.tasks.domain import capture_policy, lineage
from afterword.tasks.domain.candidate import build_action_item, is_erased, mark_resolved
from afterword.tasks.domain.capture_policy import Proposal
from afterword.tasks.domain.disclosure import add_labels
from afterword.tasks.domain.erasure import TASK_DELETE_REASON
from afterword.tasks.domain.extraction import is_replaceable
from afterword.tasks.domain.messages import get_present_fields, replace_fields
from afterword.tasks.storage import candidates, tombstones
from afterword.tasks.storage.tombstones import DeletionReason, Tombstone

_PRESERVED_FIELDS = {
    "candidate_id",
    "idempotency_key",
    "account_generation",
    "created_at",
    "status",
    "resolution_reason",
    "resolved_at",
    "result_task_id",
}
"""The fields that a Candidate keeps when a new extraction rewrites it."""


async def capture_item(context: CaptureContext, item: ExtractedTask, previous: PreviousRecord | None) -> None:
    """`previous` is the record that an earlier extraction of `item` left, if any."""
    if isinstance(previous, Candidate):
        # Read again, since capturing another item in this transaction may have changed or deleted it.
        previous = await candidates.get_candidate(context.tx, previous.candidate_id)
    match previous:
        case None:
            await _capture_new_item(context, item)
        case Candidate():
            await _recapture_item(context, item, previous)
        case ActionItem():
            await _link_to_task(context, item, previous)
        case Tombstone():
            await _link_to_tombstone(context, item, previous)


async def _capture_new_item(context: CaptureContext, item: ExtractedTask) -> None:
    await _submit_proposal(context.tx, await targets.choose_proposal(context, item))


async def _submit_proposal(tx: AccountTransaction, proposal: Proposal) -> None:
    candidate = await proposals.save_or_merge_candidate(tx, proposal.candidate)
    if proposal.is_auto_accepted and await resolutions.can_resolve(tx, candidate):
        await resolutions.apply_acceptance(tx, candidate)


async def _link_to_task(context: CaptureContext, item: ExtractedTask, task: ActionItem) -> None:
    """Record `item` as an accepted Candidate of `task`, which exists without one."""
    tx = context.tx
    pending = targets.build_proposal(context, item).candidate
    accepted = mark_resolved(pending, CANDIDATE_STATUS_ACCEPTED, tx.now, "existing_task", result_task_id=task.id)
    if task.deleted:
        await erasure.erase_candidate(tx, accepted)
    else:
        candidates.save_candidate(tx, replace_fields(accepted, untouched=False))


async def _link_to_tombstone(context: CaptureContext, item: ExtractedTask, tombstone: Tombstone) -> None:
    """Record `item` as an erased Candidate, whose anchor identifies the deleted task from now on."""
    tx = context.tx
    pending = targets.build_proposal(context, item).candidate
    tombstones.clear_source(tx, tombstone)
    await erasure.erase_candidate(tx, mark_resolved(pending, CANDIDATE_STATUS_REJECTED, tx.now, TASK_DELETE_REASON))


async def _recapture_item(context: CaptureContext, item: ExtractedTask, candidate: Candidate) -> None:
    """Update `candidate` from `item`. If the owner has modified it or its task, only the evidence is updated."""
    extraction = context.extraction
    task = await retraction.get_created_task(context.tx, candidate)
    new_capture = capture_policy.build_capture(item, extraction.source, extraction.anchors[item.id])
    old_captures = [
        capture for capture in candidate.captures if capture.item_id == item.id or extraction.is_stale(capture)
    ]
    other_captures = [capture for capture in candidate.captures if capture not in old_captures]
    has_same_content = any(capture.fingerprint == new_capture.fingerprint for capture in candidate.captures)
    # Any other Candidate with the same content is rewritten, since the policy may now decide it differently.
    keeps_outcome = has_same_content and bool(other_captures or task)

    if keeps_outcome or not is_replaceable(candidate, task):
        await _update_evidence(context.tx, item, candidate, task, old_captures, new_capture)
    elif other_captures:
        await _remove_item_from_candidate(context, candidate, other_captures)
        await _capture_new_item(context, item)
    else:
        # The target is not searched for again, since it may have been completed after the first capture.
        is_restatement = bool(candidate.task_change.description) and not capture_policy.is_task_update(item)
        target_id = candidate.task_id if has_same_content or is_restatement else ""
        await _rewrite_candidate(context, item, candidate, task, target_id)


async def _update_evidence(
    tx: AccountTransaction,
    item: ExtractedTask,
    candidate: Candidate,
    task: ActionItem | None,
    old_captures: list[Capture],
    new_capture: Capture,
) -> None:
    labels = () if is_erased(candidate) else item.sensitivity_labels
    updated = add_labels(lineage.replace_captures(candidate, old_captures, new_capture), labels)
    if updated.quote:  # The transcript may have been corrected. Only the lock of the origin protects a quote.
        is_origin = lineage.get_origin_conversation_id(updated) == new_capture.evidence.id
        updated = replace_fields(updated, quote=item.quote if is_origin else updated.quote)
    candidates.save_candidate(tx, updated)
    if task:
        task_labels = labels if task.candidate_id == candidate.candidate_id else ()
        updated_task = add_labels(lineage.replace_task_evidence(task, old_captures, new_capture), task_labels)
        await task_writes.save_system_change(tx, task, updated_task)


async def _remove_item_from_candidate(
    context: CaptureContext, candidate: Candidate, other_captures: list[Capture]
) -> None:
    """Keep only `other_captures` on a Candidate that merged several items, one of which has changed."""
    extraction = context.extraction
    remaining = replace_fields(candidate, captures=other_captures, quote="")
    if any(map(extraction.is_from_conversation, other_captures)):
        candidates.save_candidate(context.tx, remaining)
    else:
        await retraction.detach_candidate(context.tx, remaining, extraction.conversation_id, DeletionReason.REPLACED)


async def _rewrite_candidate(
    context: CaptureContext, item: ExtractedTask, old_candidate: Candidate, task: ActionItem | None, target_id: str
) -> None:
    """Replace the content of an unmodified Candidate and its `task`, under the same ids where possible."""
    tx = context.tx
    await candidates.release_identity(tx, old_candidate)
    if target_id:
        proposal = targets.build_proposal(context, item, target_id)
    else:
        proposal = await targets.choose_proposal(context, item, own_task=task)
    is_misattributed = task is not None and not proposal.is_auto_accepted and item.capture_owner != "user"
    is_action_changed = proposal.candidate.proposed_action != old_candidate.proposed_action
    if is_misattributed or is_action_changed or await proposals.find_duplicate_candidate(tx, proposal.candidate):
        await _replace_with_new_ids(tx, proposal, old_candidate, task)
    else:
        await _overwrite_in_place(tx, proposal, old_candidate, task)


async def _replace_with_new_ids(
    tx: AccountTransaction, proposal: Proposal, old_candidate: Candidate, task: ActionItem | None
) -> None:
    await retraction.retract_candidate(tx, old_candidate, DeletionReason.REPLACED)
    if task:
        await task_writes.retract_task(tx, task, DeletionReason.REPLACED)
    await _submit_proposal(tx, proposal)


async def _overwrite_in_place(
    tx: AccountTransaction, proposal: Proposal, old_candidate: Candidate, task: ActionItem | None
) -> None:
    if proposal.candidate.task_change.description != old_candidate.task_change.description:
        await task_erasure.erase_cards(tx, [old_candidate.candidate_id, task.id if task else ""])
    preserved = {name: value for name, value in get_present_fields(old_candidate).items() if name in _PRESERVED_FIELDS}
    candidate = replace_fields(proposal.candidate, **preserved)
    if task:
        candidate = replace_fields(candidate, held_reason="", quote="")  # It is already accepted.
    await _submit_proposal(tx, Proposal(candidate, proposal.is_auto_accepted))
    if task:
        rebuilt_task = build_action_item(candidate, tx.uid, tx.now, workstream_id="")
        updated_task = replace_fields(rebuilt_task, id=task.id, task_id=task.id, created_at=task.created_at)
        await task_writes.save_system_change(tx, task, updated_task)
