"""Deferred Chat-first questions. Each is released as a new intent after a delay, or when its subject changes."""

from datetime import timedelta

from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2 import DeferQuestionRequest
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_datetime, to_timestamp
from afterword.common.errors import ConflictError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app.planning.chat_access import require_chat_access
from afterword.tasks.app.planning.chat_subjects import get_entity_conversation_id, get_subject_entity, is_entity_locked
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.planning.intents import build_intent
from afterword.tasks.storage.planning import chat

DEFERRAL_DURATION = timedelta(hours=24)
MAX_CHECKED_PER_POLL = 200
MAX_RELEASED_PER_POLL = 32


async def defer_question(dependencies: PlanningDependencies, request: DeferQuestionRequest) -> pb.Deferral:
    """Idempotent by `continuity_key`. Raises ConflictError if the key was used for another subject or question."""

    async def apply_deferral(tx: AccountTransaction) -> pb.Deferral:
        await require_chat_access(tx, request)
        deferral_id = compute_hashed_id("cfd", tx.uid, request.control_generation, request.continuity_key)
        deferral = await chat.get_deferral(tx, deferral_id)
        if deferral is None:
            return await _create_deferral(tx, deferral_id, request)
        if deferral.subject != request.subject or deferral.question != request.question:
            raise ConflictError("deferral continuity conflict")
        if deferral.state == pb.DEFERRAL_STATE_PENDING:
            await _try_release_deferral(tx, deferral)
        return deferral

    return await dependencies.accounts.run_transaction(request.owner, apply_deferral)


async def release_due_deferrals(tx: AccountTransaction, generation: int) -> None:
    """Subject changes are detected here, during a poll, so that a task write never has to query its deferrals."""
    released_count = 0
    for deferral in await chat.list_pending_deferrals(tx, generation, MAX_CHECKED_PER_POLL):
        if await _try_release_deferral(tx, deferral):
            released_count += 1
        if released_count == MAX_RELEASED_PER_POLL:
            return


async def _create_deferral(tx: AccountTransaction, deferral_id: str, request: DeferQuestionRequest) -> pb.Deferral:
    entity = await get_subject_entity(tx, request.subject)
    deferral = pb.Deferral(
        deferral_id=deferral_id,
        continuity_key=request.continuity_key,
        subject=request.subject,
        question=request.question,
        created_at=to_timestamp(tx.now),
        due_at=to_timestamp(tx.now + DEFERRAL_DURATION),
        state=pb.DEFERRAL_STATE_PENDING,
        account_generation=request.control_generation,
        subject_existed=entity is not None,
        conversation_id=get_entity_conversation_id(entity),
    )
    chat.save_deferral(tx, deferral)
    return deferral


async def _try_release_deferral(tx: AccountTransaction, deferral: pb.Deferral) -> bool:
    """Returns whether an intent was created. A locked subject keeps `deferral` pending, and a deleted one ends it."""
    entity = await get_subject_entity(tx, deferral.subject)
    if entity is None and deferral.subject_existed:
        deferral.state = pb.DEFERRAL_STATE_RELEASED
        chat.save_deferral(tx, deferral)
        return False
    has_changed = entity is not None and to_datetime(entity.updated_at) > to_datetime(deferral.created_at)
    is_due = to_datetime(deferral.due_at) <= tx.now
    if is_entity_locked(entity) or not (has_changed or is_due):
        return False
    intent = build_intent(
        tx.uid,
        deferral.account_generation,
        pb.INTENT_SOURCE_DEFERRAL_RERAISE,
        deferral.continuity_key,
        deferral.subject,
        [deferral.question],
        tx.now,
        get_entity_conversation_id(entity),
    )
    deferral.state = pb.DEFERRAL_STATE_RELEASED
    deferral.released_intent_id = intent.intent_id
    chat.save_deferral(tx, deferral)
    chat.save_intent(tx, intent)
    return True
