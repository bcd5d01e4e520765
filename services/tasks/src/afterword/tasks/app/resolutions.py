"""Accepts, rejects and expires Candidates, inside a transaction whose generation the caller has checked.

Repeating a resolution returns the same result with `newly_resolved` false. A different one raises ConflictError, as
does a Candidate that Omi is still promoting.
"""

from afterword.api.tasks.v1 import candidate_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate, CandidateResolution
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ConflictError, NotFoundError
from afterword.tasks.app import task_writes, visibility
from afterword.tasks.app.control import GENERATION_MISMATCH_MESSAGE
from afterword.tasks.app.planning import task_links
from afterword.tasks.domain import candidate as rules
from afterword.tasks.domain.task import is_in_generation, require_unlocked_task
from afterword.tasks.storage import action_items, candidates, integration_outbox
from afterword.tasks.storage.legacy import resolution_claims

NOT_FOUND_MESSAGE = "Candidate or task not found"


async def apply_acceptance(tx: AccountTransaction, candidate: Candidate) -> CandidateResolution:
    """Create or change the task that `candidate` proposes, and its workstream if it proposes one."""
    await _require_valid_links(tx, candidate)
    rules.require_resolvable_as(candidate, pb.CANDIDATE_STATUS_ACCEPTED)
    if rules.is_accepted(candidate):
        return rules.build_resolution(candidate, newly_resolved=False)
    new_workstream_id = None
    if rules.is_workstream_proposal(candidate):
        new_workstream_id = await task_links.create_proposed_workstream(tx, candidate, candidate.account_generation)
    else:
        await _require_unclaimed(tx, candidate)
    if rules.is_creation(candidate):
        task = await _create_proposed_task(tx, candidate, new_workstream_id or candidate.workstream_id)
    else:
        task = await _update_target_task(tx, candidate)
    accepted = rules.mark_accepted(candidate, task.id, new_workstream_id, tx.now)
    candidates.save_candidate(tx, accepted)
    return rules.build_resolution(accepted, newly_resolved=True)


async def apply_rejection(tx: AccountTransaction, candidate: Candidate, reason: str = "") -> CandidateResolution:
    return await _close_candidate(tx, candidate, pb.CANDIDATE_STATUS_REJECTED, reason)


async def apply_expiry(tx: AccountTransaction, candidate: Candidate, reason: str = "") -> CandidateResolution:
    return await _close_candidate(tx, candidate, pb.CANDIDATE_STATUS_EXPIRED, reason)


async def can_resolve(account: Account, candidate: Candidate) -> bool:
    """Whether `candidate` is pending and Omi is not promoting it."""
    return rules.is_pending(candidate) and not await resolution_claims.has_active_claim(account, candidate.candidate_id)


async def _create_proposed_task(tx: AccountTransaction, candidate: Candidate, workstream_id: str) -> ActionItem:
    task = rules.build_action_item(candidate, tx.uid, tx.now, workstream_id)
    await task_writes.save_owner_change(tx, None, task)
    integration_outbox.request_integration(tx, candidate.candidate_id, task.id, candidate.account_generation)
    return task


async def _update_target_task(tx: AccountTransaction, candidate: Candidate) -> ActionItem:
    target = visibility.filter_task(tx.owner, await action_items.get_action_item(tx, candidate.task_id))
    if target is None or target.deleted or rules.is_erased(candidate):
        raise NotFoundError(NOT_FOUND_MESSAGE)
    require_unlocked_task(target)
    if not is_in_generation(target, candidate.account_generation):
        raise ConflictError(GENERATION_MISMATCH_MESSAGE)
    return await task_writes.save_owner_change(tx, target, rules.apply_proposed_change(target, candidate, tx.now))


async def _require_valid_links(tx: AccountTransaction, candidate: Candidate) -> None:
    """Validate the goal and workstream links that the task would have after the acceptance."""
    generation = candidate.account_generation
    if rules.is_task_creation(candidate):
        await task_links.require_valid_links(tx, candidate.goal_id, candidate.workstream_id, generation=generation)
        return
    changes_links = candidate.task_id and (candidate.goal_id or candidate.workstream_id)
    target = await action_items.get_action_item(tx, candidate.task_id) if changes_links else None
    if target:
        goal_id = candidate.goal_id or target.goal_id
        workstream_id = candidate.workstream_id or target.workstream_id
        await task_links.require_valid_links(
            tx, goal_id, workstream_id, generation=generation, is_goal_unchanged=goal_id == target.goal_id
        )


async def _close_candidate(
    tx: AccountTransaction, candidate: Candidate, status: int, reason: str
) -> CandidateResolution:
    rules.require_resolvable_as(candidate, status)
    if not rules.is_pending(candidate):
        return rules.build_resolution(candidate, newly_resolved=False)
    await _require_unclaimed(tx, candidate)
    closed = rules.mark_resolved(candidate, status, tx.now, reason, untouched=False)
    candidates.save_candidate(tx, closed)
    return rules.build_resolution(closed, newly_resolved=True)


async def _require_unclaimed(account: Account, candidate: Candidate) -> None:
    if await resolution_claims.has_active_claim(account, candidate.candidate_id):
        raise ConflictError("Candidate resolution is already claimed")
