"""Creates and merges Candidates, inside a transaction whose generation the caller has checked."""

from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_STATUS_PENDING, Candidate
from afterword.common.accounts.idempotency import compute_request_hash, load_receipt
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ConflictError
from afterword.tasks.app import task_writes
from afterword.tasks.domain import candidate as rules
from afterword.tasks.domain import evidence
from afterword.tasks.domain.disclosure import add_labels, can_read_candidate, get_candidate_labels
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import apply_task_changes, is_in_generation, is_open
from afterword.tasks.storage import action_items, candidates

_KEY_REUSED_MESSAGE = "idempotency key was already used for a different proposal"


async def create_candidate(
    tx: AccountTransaction, proposal: Candidate, idempotency_key: str, generation: int
) -> Candidate:
    """Create a Candidate, or return the current state of the one that `idempotency_key` created.

    Raises ConflictError if the key was used for another proposal, or if its Candidate was deleted.
    """
    pending = build_pending_candidate(tx, proposal, idempotency_key, generation)
    content = rules.serialize_proposal(pending)
    alias_path = tx.build_path(candidates.ALIASES, pending.idempotency_key)
    alias = await load_receipt(tx, alias_path, compute_request_hash(tx.uid, generation, content), _KEY_REUSED_MESSAGE)
    if alias.stored_outcome is not None:
        candidate = await candidates.get_candidate(tx, str(alias.stored_outcome.get("candidate_id")))
        if candidate is None:
            raise ConflictError("The Candidate for this idempotency key was deleted")
        return candidate
    candidate = await candidates.get_candidate(tx, pending.candidate_id)  # Omi's oldest Candidates have no alias.
    if candidate is None:
        candidate = await save_or_merge_candidate(tx, pending)
    elif not rules.is_erased(candidate) and rules.serialize_proposal(candidate) != content:
        raise ConflictError(_KEY_REUSED_MESSAGE)
    alias.save_outcome({"candidate_id": candidate.candidate_id, "account_generation": generation})
    return candidate


def build_pending_candidate(account: Account, proposal: Candidate, idempotency_key: str, generation: int) -> Candidate:
    candidate = replace_fields(
        proposal,
        candidate_id=rules.compute_candidate_id(account.uid, generation, idempotency_key),
        idempotency_key=rules.compute_alias_id(account.uid, generation, idempotency_key),
        status=CANDIDATE_STATUS_PENDING,
        account_generation=generation,
        created_at=account.now,
    )
    rules.fill_defaults(candidate)
    return candidate


async def save_or_merge_candidate(tx: AccountTransaction, proposal: Candidate) -> Candidate:
    """Store `proposal`, or merge it into its duplicate if one exists. Returns the stored Candidate."""
    duplicate = await find_duplicate_candidate(tx, proposal)
    candidate = rules.merge_duplicate(duplicate, proposal) if duplicate else proposal
    if duplicate and rules.is_accepted(duplicate):
        await _merge_into_task(tx, candidate, proposal)
    _save_with_claim(tx, candidate)
    return candidate


async def find_duplicate_candidate(account: Account, proposal: Candidate) -> Candidate | None:
    """Return the Candidate with the identity of `proposal`, if it is pending and fresh or its task is open.

    A locked Candidate is never the duplicate of an unlocked proposal, which it would hide.
    """
    if not rules.can_claim_identity(proposal):
        return None
    claimant = await candidates.get_identity_claimant(account, proposal)
    if claimant is None or not rules.can_claim_identity(claimant):
        return None
    if (claimant.is_locked and not proposal.is_locked) or not can_read_candidate(account.owner, claimant):
        return None
    return claimant if await _is_claim_current(account, claimant, proposal) else None


async def rename_candidate(tx: AccountTransaction, candidate: Candidate, description: str) -> None:
    """Store the owner's `description` on a pending Candidate. It keeps its sensitivity labels."""
    await candidates.release_identity(tx, candidate)
    labelled = add_labels(candidate, get_candidate_labels(candidate))
    renamed = replace_fields(labelled, untouched=False, description_edited=True)
    renamed.task_change.description = description.strip()[: rules.MAX_DESCRIPTION_LENGTH]
    _save_with_claim(tx, renamed)


async def _is_claim_current(account: Account, claimant: Candidate, proposal: Candidate) -> bool:
    """A claim is not updated when its Candidate expires or its task changes, so it is verified on each use."""
    identity = rules.compute_identity(proposal)
    if rules.is_pending(claimant):
        return rules.is_fresh(claimant, account.now) and rules.compute_identity(claimant) == identity
    if not rules.is_accepted(claimant):
        return False
    task = await action_items.get_action_item(account, claimant.result_task_id)
    if task is None or not is_open(task) or not is_in_generation(task, proposal.account_generation):
        return False
    return rules.compute_task_identity(task, task) == identity


async def _merge_into_task(tx: AccountTransaction, merged: Candidate, proposal: Candidate) -> None:
    """Add the evidence and labels of `proposal` to the task that `merged` created."""
    task = await action_items.get_action_item(tx, merged.result_task_id)
    if task is None:
        return
    updated = apply_task_changes(
        add_labels(task, proposal.sensitivity_labels),
        tx.now,
        capture_confidence=merged.capture_confidence,
        ownership_confidence=merged.ownership_confidence,
        provenance=evidence.merge_evidence(task.provenance, proposal.evidence_refs),
    )
    if proposal.untouched:
        await task_writes.save_system_change(tx, task, updated)
    else:
        await task_writes.save_owner_change(tx, task, updated)


def _save_with_claim(tx: AccountTransaction, candidate: Candidate) -> None:
    candidates.save_candidate(tx, candidate)
    if rules.can_claim_identity(candidate):
        candidates.claim_identity(tx, candidate)
