"""Attribution chains: an intervention is shown, the owner gives feedback, and an outcome follows."""

from collections.abc import Awaitable, Callable

from google.protobuf.message import Message

from afterword.api.tasks.v1 import feedback_pb2 as pb
from afterword.api.tasks.v1 import feedback_service_pb2 as rpc
from afterword.api.tasks.v1.recommendation_pb2 import (
    FEEDBACK_SUBJECT_KIND_ARTIFACT,
    FEEDBACK_SUBJECT_KIND_CANDIDATE,
    FEEDBACK_SUBJECT_KIND_TASK,
    FEEDBACK_SUBJECT_KIND_WORKSTREAM,
)
from afterword.common.accounts.idempotency import compute_request_hash, load_receipt
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime, to_timestamp
from afterword.common.codec import get_enum_names, storage_codec
from afterword.common.errors import ConflictError, InvalidArgumentError, NotFoundError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app import proposals, resolutions
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import STALE_GENERATION_MESSAGE
from afterword.tasks.domain.candidate import is_pending
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import feedback as rules
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.legacy.resolution_claims import has_active_claim
from afterword.tasks.storage.planning import attention, workstreams
from afterword.tasks.storage.planning.message_collection import MessageCollection

type _FencedRequest = rpc.RegisterInterventionRequest | rpc.RecordFeedbackRequest | rpc.RecordOutcomeRequest


async def register_intervention(
    dependencies: PlanningDependencies, request: rpc.RegisterInterventionRequest
) -> pb.Intervention:
    """Start an attribution chain for something that the client showed. Idempotent by `request_id`."""
    draft = request.intervention
    generation = request.account_generation
    surface = get_enum_names(pb.InterventionSurface.DESCRIPTOR)[draft.surface]
    intervention_id = compute_hashed_id("intervention", request.owner.uid, generation, surface, request.request_id)

    async def apply_intervention(tx: AccountTransaction) -> pb.Intervention:
        if to_datetime(draft.expires_at) <= tx.now:
            raise InvalidArgumentError("intervention must expire in the future")
        chain_id = compute_hashed_id("attr", tx.uid, generation, intervention_id)
        return replace_fields(draft, intervention_id=intervention_id, attribution_chain_id=chain_id, created_at=tx.now)

    return await _create_record_once(
        dependencies,
        request,
        attention.INTERVENTIONS,
        intervention_id,
        draft,
        apply_intervention,
        conflict_message="idempotency key was used for a different intervention",
    )


async def record_feedback(dependencies: PlanningDependencies, request: rpc.RecordFeedbackRequest) -> pb.Feedback:
    """Save the feedback and apply its effects on suppression and Candidates. Idempotent by `request_id`."""
    draft = request.feedback
    generation = request.account_generation
    feedback_id = compute_hashed_id("feedback", request.owner.uid, generation, request.request_id)

    async def apply_feedback(tx: AccountTransaction) -> pb.Feedback:
        if draft.HasField("later_until") and to_datetime(draft.later_until) <= tx.now:
            raise InvalidArgumentError("later_until must be in the future")
        intervention = await _require_intervention(tx, generation, draft) if draft.intervention_id else None
        subject_chain_id = compute_hashed_id("attr", tx.uid, generation, draft.subject_kind, draft.subject_id)
        feedback = replace_fields(
            draft,
            feedback_id=feedback_id,
            attribution_chain_id=intervention.attribution_chain_id if intervention else subject_chain_id,
            dedupe_key=intervention.dedupe_key if intervention else None,
            created_at=tx.now,
            proposed_completion=draft.reason == pb.FEEDBACK_REASON_ALREADY_HANDLED,
            proposed_completion_candidate_id=None,
        )
        _save_suppression(tx, generation, feedback)
        if feedback.subject_kind == FEEDBACK_SUBJECT_KIND_CANDIDATE and feedback.reason in rules.REJECTION_REASONS:
            await _reject_dismissed_candidate(tx, generation, feedback)
        elif feedback.subject_kind == FEEDBACK_SUBJECT_KIND_TASK and feedback.proposed_completion:
            await _propose_task_completion(tx, generation, feedback)
        return feedback

    return await _create_record_once(
        dependencies,
        request,
        attention.FEEDBACK,
        feedback_id,
        draft,
        apply_feedback,
        conflict_message="idempotency key was used for different feedback",
    )


async def record_outcome(dependencies: PlanningDependencies, request: rpc.RecordOutcomeRequest) -> pb.Outcome:
    """Raises ConflictError unless the outcome's subject derives from its chain's origin. Idempotent by `request_id`."""
    draft = request.outcome
    generation = request.account_generation
    outcome_id = compute_hashed_id("outcome", request.owner.uid, generation, request.request_id)

    async def apply_outcome(tx: AccountTransaction) -> pb.Outcome:
        origin = await attention.get_chain_origin(tx, generation, draft.attribution_chain_id)
        if origin is None:
            raise NotFoundError("Attribution chain not found")
        has_valid_code = rules.SUBJECT_KINDS_BY_OUTCOME[draft.outcome_code] == draft.subject_kind
        if not has_valid_code or not await _is_subject_reachable(tx, origin, draft):
            raise ConflictError("outcome subject or code does not match attribution chain")
        return replace_fields(draft, outcome_id=outcome_id, occurred_at=tx.now)

    return await _create_record_once(
        dependencies,
        request,
        attention.OUTCOMES,
        outcome_id,
        draft,
        apply_outcome,
        conflict_message="idempotency key was used for a different outcome",
    )


async def _create_record_once[M: Message](
    dependencies: PlanningDependencies,
    request: _FencedRequest,
    collection: MessageCollection[M],
    record_id: str,
    draft: M,
    create_record: Callable[[AccountTransaction], Awaitable[M]],
    *,
    conflict_message: str,
) -> M:
    """Save the result of `create_record`. Its row is also its idempotency receipt, so a retry returns that row."""

    async def apply_once(tx: AccountTransaction) -> M:
        generation = await require_generation(tx, request.account_generation, STALE_GENERATION_MESSAGE)
        request_hash = compute_request_hash(tx.uid, generation, draft)
        path = collection.build_path(tx, record_id)
        receipt = await load_receipt(tx, path, request_hash, conflict_message, hash_field="_request_hash")
        if receipt.stored_outcome is not None:
            return storage_codec.decode(collection.message_type, receipt.stored_outcome)
        record = await create_record(tx)
        receipt.save_outcome(storage_codec.encode(record) | {"account_generation": generation})
        return record

    return await dependencies.accounts.run_transaction(request.owner, apply_once)


async def _require_intervention(account: Account, generation: int, feedback: pb.Feedback) -> pb.Intervention:
    intervention = await attention.get_intervention(account, generation, feedback.intervention_id)
    if intervention is None:
        raise NotFoundError("Intervention not found")
    if intervention.subject_kind != feedback.subject_kind or intervention.subject_id != feedback.subject_id:
        raise ConflictError("feedback subject does not match intervention")
    return intervention


def _save_suppression(tx: AccountTransaction, generation: int, feedback: pb.Feedback) -> None:
    expires_at = rules.compute_suppression_end(feedback, tx.now)
    if expires_at is None:
        return
    override = pb.AttentionOverride(
        override_id=attention.build_override_id(tx, generation, feedback.dedupe_key),
        dedupe_key=feedback.dedupe_key,
        intervention_id=feedback.intervention_id,
        feedback_id=feedback.feedback_id,
        action=feedback.action,
        reason=feedback.reason,
        created_at=to_timestamp(tx.now),
        expires_at=to_timestamp(expires_at),
        account_generation=generation,
    )
    attention.save_override(tx, override)


async def _reject_dismissed_candidate(tx: AccountTransaction, generation: int, feedback: pb.Feedback) -> None:
    candidate = await candidates.get_candidate(tx, feedback.subject_id)
    if candidate is None or not is_pending(candidate) or candidate.account_generation != generation:
        return
    if not await has_active_claim(tx, candidate.candidate_id):
        await resolutions.apply_rejection(tx, candidate, rules.REJECTION_REASONS[feedback.reason])


async def _propose_task_completion(tx: AccountTransaction, generation: int, feedback: pb.Feedback) -> None:
    """Create the completion Candidate, and set its id on `feedback`."""
    task = await action_items.get_action_item(tx, feedback.subject_id)
    if task is None or task.deleted:
        return
    proposal = rules.build_completion_candidate(task.id, feedback.feedback_id)
    candidate = await proposals.create_candidate(tx, proposal, f"feedback:{feedback.feedback_id}", generation)
    feedback.proposed_completion_candidate_id = candidate.candidate_id


async def _is_subject_reachable(account: Account, origin: pb.Intervention | pb.Feedback, outcome: pb.Outcome) -> bool:
    """Follows the links from the origin's subject: Candidate to task, task to workstream, workstream to artifact."""
    ids_by_kind = {origin.subject_kind: origin.subject_id}
    if origin.subject_kind == FEEDBACK_SUBJECT_KIND_CANDIDATE:
        candidate = await candidates.get_candidate(account, origin.subject_id)
        if candidate:
            ids_by_kind[FEEDBACK_SUBJECT_KIND_TASK] = candidate.result_task_id
            ids_by_kind[FEEDBACK_SUBJECT_KIND_WORKSTREAM] = candidate.result_workstream_id
    task_id = ids_by_kind.get(FEEDBACK_SUBJECT_KIND_TASK)
    task = await action_items.get_action_item(account, task_id) if task_id else None
    if task and not ids_by_kind.get(FEEDBACK_SUBJECT_KIND_WORKSTREAM):
        ids_by_kind[FEEDBACK_SUBJECT_KIND_WORKSTREAM] = task.workstream_id
    workstream_id = ids_by_kind.get(FEEDBACK_SUBJECT_KIND_WORKSTREAM)
    if outcome.subject_kind == FEEDBACK_SUBJECT_KIND_ARTIFACT and workstream_id:
        return await workstreams.get_artifact(account, workstream_id, outcome.subject_id) is not None
    return ids_by_kind.get(outcome.subject_kind) == outcome.subject_id
