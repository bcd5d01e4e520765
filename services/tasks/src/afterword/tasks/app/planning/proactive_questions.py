"""After a task or a goal changes, the model may ask one question in chat, within the question budget."""

from datetime import UTC

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.codec import rest_codec
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.planning.chat_subjects import (
    SubjectEntity,
    get_entity_conversation_id,
    get_subject_entity,
    is_entity_locked,
)
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.clients import prompts
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.planning import intents, question_budget
from afterword.tasks.storage.planning import chat

_INTENT_SOURCE = pb.INTENT_SOURCE_AGENT_JUDGMENT
_SUBJECT_KINDS_BY_ENTITY_TYPE = {"task": pb.CHAT_SUBJECT_KIND_TASK, "goal": pb.CHAT_SUBJECT_KIND_GOAL}


async def generate_proactive_question(
    dependencies: PlanningDependencies, owner: Owner, entity_type: str, entity_id: str, change: str
) -> None:
    """Reserve a turn, ask the model, and save its question. `entity_type` is "task" or "goal".

    The reservation is released if the model declines or fails, or if the entity changes during the call.
    """
    subject = pb.ChatSubject(kind=_SUBJECT_KINDS_BY_ENTITY_TYPE[entity_type], id=entity_id)
    continuity_key = f"{entity_type}:{entity_id}:{change}"
    if dependencies.model is None or not is_stable_id(continuity_key):
        return
    time_zone = await dependencies.clients.get_time_zone(owner) or UTC
    generation = await get_generation(await dependencies.accounts.open_account(owner))
    intent_id = intents.build_intent_id(owner.uid, generation, _INTENT_SOURCE, continuity_key)

    async def apply_reservation(tx: AccountTransaction) -> SubjectEntity | None:
        entity = await get_subject_entity(tx, subject)
        if entity is None or is_entity_locked(entity):
            return None
        cold_start = await chat.get_cold_start(tx, generation)
        if cold_start is None or intents.is_cold_start_active(cold_start) or await chat.get_intent(tx, intent_id):
            return None
        budget = await chat.get_budget(tx, generation)
        if not question_budget.try_reserve_turn(budget, intent_id, tx.now, time_zone):
            return None
        chat.save_budget(tx, budget)
        return entity

    entity = await dependencies.accounts.run_transaction(owner, apply_reservation)
    if entity is None:
        return
    model_input = {"change": change, entity_type: rest_codec.encode(entity)}
    response = await suppress_failure(
        dependencies.model.request_completion(
            prompts.UnpromptedQuestion, prompts.PROACTIVE_QUESTION_PROMPT, model_input
        )
    )
    card = _build_card(intent_id, subject, response) if response and response.worth_asking else None

    async def apply_question(tx: AccountTransaction) -> None:
        if card and await get_subject_entity(tx, subject) == entity:
            conversation_id = get_entity_conversation_id(entity)
            intent = intents.build_intent(
                tx.uid, generation, _INTENT_SOURCE, continuity_key, subject, [card], tx.now, conversation_id
            )
            chat.save_intent(tx, intent)
        else:
            budget = await chat.get_budget(tx, generation)
            question_budget.release_reservation(budget, intent_id, tx.now)
            chat.save_budget(tx, budget)

    await dependencies.accounts.run_transaction(owner, apply_question)


def _build_card(question_id: str, subject: pb.ChatSubject, response: prompts.UnpromptedQuestion) -> pb.ChatBlock | None:
    answers = [intents.AnswerOption(option.label, option.answer) for option in response.answers]
    return intents.build_question_card(question_id, subject, response.question, answers)
