"""Use cases that create and resolve Candidates. Each raises ConflictError if `generation` is not the account's."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.candidate_pb2 import Candidate, CandidateResolution
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import ConflictError, NotFoundError
from afterword.tasks.app import proposals, resolutions, visibility
from afterword.tasks.app.control import GENERATION_MISMATCH_MESSAGE, require_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain import lineage
from afterword.tasks.domain.candidate import build_proposal, is_creation, is_pending, require_unlocked_candidate
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import candidates, integration_outbox

DEFAULT_DRAIN_LIMIT = 100


async def create_candidate(
    dependencies: TaskDependencies, owner: Owner, requested: Candidate, idempotency_key: str, generation: int
) -> Candidate:
    """Idempotent by `idempotency_key`. Raises InvalidArgumentError if `requested` is not a valid proposal."""
    proposal = build_proposal(requested)

    async def apply_creation(tx: AccountTransaction) -> Candidate:
        await require_generation(tx, generation)
        return require_unlocked_candidate(await proposals.create_candidate(tx, proposal, idempotency_key, generation))

    return await dependencies.accounts.run_transaction(owner, apply_creation)


async def accept_candidate(
    dependencies: TaskDependencies, owner: Owner, candidate_id: str, generation: int
) -> CandidateResolution:
    """Create or change the task that `candidate_id` proposes. Idempotent: a second call returns the same task id.

    Raises NotFoundError if the Candidate or its target does not exist, LockedError if either is locked, and
    ConflictError if the Candidate was rejected or has expired.
    """
    is_origin_locked = await _is_origin_locked(dependencies, owner, candidate_id)

    async def apply_acceptance(tx: AccountTransaction) -> CandidateResolution:  # Retried, so it makes no RPC.
        candidate = await _require_resolvable_candidate(tx, candidate_id, generation)
        if is_origin_locked and is_creation(candidate):
            candidate = replace_fields(candidate, is_locked=True)
        return await resolutions.apply_acceptance(tx, candidate)

    return await dependencies.accounts.run_transaction(owner, apply_acceptance)


async def reject_candidate(
    dependencies: TaskDependencies, owner: Owner, candidate_id: str, generation: int, reason: str
) -> CandidateResolution:
    """Idempotent. Raises NotFoundError, LockedError, or ConflictError if it was accepted or has expired."""

    async def apply_rejection(tx: AccountTransaction) -> CandidateResolution:
        candidate = await _require_resolvable_candidate(tx, candidate_id, generation)
        return await resolutions.apply_rejection(tx, candidate, reason)

    return await dependencies.accounts.run_transaction(owner, apply_rejection)


async def expire_candidate(
    dependencies: TaskDependencies, owner: Owner, candidate_id: str, generation: int, reason: str
) -> CandidateResolution:
    """Idempotent. Raises NotFoundError, LockedError, or ConflictError if it was accepted or rejected."""

    async def apply_expiry(tx: AccountTransaction) -> CandidateResolution:
        candidate = await _require_resolvable_candidate(tx, candidate_id, generation)
        return await resolutions.apply_expiry(tx, candidate, reason)

    return await dependencies.accounts.run_transaction(owner, apply_expiry)


async def drain_integrations(dependencies: TaskDependencies, owner: Owner, generation: int, limit: int) -> int:
    """Deliver the integration outbox rows that Omi left, and return their count. A `limit` of 0 means the default."""

    async def apply_drain(tx: AccountTransaction) -> int:
        await require_generation(tx, generation)
        return await integration_outbox.drain_rows(tx, generation, limit or DEFAULT_DRAIN_LIMIT)

    return await dependencies.accounts.run_transaction(owner, apply_drain)


async def _require_resolvable_candidate(tx: AccountTransaction, candidate_id: str, generation: int) -> Candidate:
    """Check `generation`, and return the Candidate with `untouched` cleared, since its owner is resolving it."""
    await require_generation(tx, generation)
    candidate = visibility.filter_candidate(tx.owner, await candidates.get_candidate(tx, candidate_id))
    if candidate is None:
        raise NotFoundError(resolutions.NOT_FOUND_MESSAGE)
    if candidate.account_generation != generation:
        raise ConflictError(GENERATION_MISMATCH_MESSAGE)
    return replace_fields(require_unlocked_candidate(candidate), untouched=False)


async def _is_origin_locked(dependencies: TaskDependencies, owner: Owner, candidate_id: str) -> bool:
    """Query the conversation's lock for a pending Candidate without captures, which has not inherited it."""
    candidate = await candidates.get_candidate(await dependencies.accounts.open_account(owner), candidate_id)
    if candidate is None or not is_pending(candidate) or candidate.captures:
        return False
    conversation_id = lineage.get_origin_conversation_id(candidate)
    return conversation_id is not None and await dependencies.conversations.is_known_locked(owner, conversation_id)
