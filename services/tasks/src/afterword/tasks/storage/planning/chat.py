"""Repository for Chat-first intents, deferrals and the question budget."""

from afterword.api.tasks.v1.chat_first_pb2 import Deferral, ProactiveBudget, ProactiveIntent
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Index
from afterword.tasks.domain.planning import intents
from afterword.tasks.storage import tombstones
from afterword.tasks.storage.planning.message_collection import MessageCollection

INTENTS = MessageCollection(
    "chat_first_proactive_intents",
    ProactiveIntent,
    required_fields=("continuity_key", "source", "blocks", "created_at"),
    id_field="intent_id",
)
DEFERRALS = MessageCollection(
    "chat_first_deferrals",
    Deferral,
    required_fields=("continuity_key", "subject", "question", "due_at", "state"),
    id_field="deferral_id",
)
PROACTIVE_STATE = MessageCollection("chat_first_proactive_state", ProactiveBudget)
_BUDGET_ROW_ID = "budget"

INTENTS_BY_STATE = Index(INTENTS.name, equal=("account_generation", "delivery_state"), order=("created_at",))
INTENTS_BY_CONVERSATION = Index(INTENTS.name, equal=("conversation_id",))
INTENTS_BY_SOURCES = Index(INTENTS.name, among="source")
DEFERRALS_BY_CONVERSATION = Index(DEFERRALS.name, equal=("conversation_id",))
DEFERRALS_BY_STATE = Index(DEFERRALS.name, equal=("account_generation", "state"), order=("due_at",))


async def get_intent(account: Account, intent_id: str) -> ProactiveIntent | None:
    return await INTENTS.get_record(account, intent_id)


async def get_intent_by_key(
    account: Account, generation: int, source: intents.IntentSource, continuity_key: str
) -> ProactiveIntent | None:
    return await get_intent(account, intents.build_intent_id(account.uid, generation, source, continuity_key))


async def get_cold_start(account: Account, generation: int) -> ProactiveIntent | None:
    return await get_intent(account, intents.build_cold_start_id(account.uid, generation))


async def list_undelivered_intents(account: Account, generation: int, limit: int) -> list[ProactiveIntent]:
    """Ordered oldest first."""
    undelivered: list[ProactiveIntent] = []
    for delivery_state in ("pending_kernel_receipt", "ready"):
        query = INTENTS_BY_STATE.build_query(account.root, generation, delivery_state, limit=limit)
        undelivered += await INTENTS.list_records(account, query)
    return sorted(undelivered, key=lambda intent: intent.created_at.ToMicroseconds())[:limit]


async def list_intents_by_conversation(account: Account, conversation_id: str) -> list[ProactiveIntent]:
    return await INTENTS.list_records(account, INTENTS_BY_CONVERSATION.build_query(account.root, conversation_id))


async def has_intent_tombstone(account: Account, intent_id: str) -> bool:
    tombstone_path = tombstones.build_tombstone_path(account, INTENTS.build_path(account, intent_id))
    return await account.get(tombstone_path) is not None


def save_intent(tx: AccountTransaction, intent: ProactiveIntent) -> None:
    INTENTS.save_record(tx, intent, intent.intent_id)


def delete_replaced_intent(tx: AccountTransaction, intent_id: str) -> None:
    tombstones.delete_with_tombstone(tx, INTENTS.build_path(tx, intent_id), tombstones.DeletionReason.REPLACED)


async def get_deferral(account: Account, deferral_id: str) -> Deferral | None:
    return await DEFERRALS.get_record(account, deferral_id)


async def list_pending_deferrals(account: Account, generation: int, limit: int) -> list[Deferral]:
    """Ordered by `due_at`."""
    query = DEFERRALS_BY_STATE.build_query(account.root, generation, "pending", limit=limit)
    return await DEFERRALS.list_records(account, query)


def save_deferral(tx: AccountTransaction, deferral: Deferral) -> None:
    DEFERRALS.save_record(tx, deferral, deferral.deferral_id)


async def get_budget(account: Account, generation: int | None = None) -> ProactiveBudget:
    """Returns an empty budget if none is stored for `generation`. None accepts a budget of any generation."""
    budget = await PROACTIVE_STATE.get_record(account, _BUDGET_ROW_ID)
    if budget is not None and generation in (None, budget.account_generation):
        return budget
    return ProactiveBudget(account_generation=generation or 0)


def save_budget(tx: AccountTransaction, budget: ProactiveBudget) -> None:
    PROACTIVE_STATE.save_record(tx, budget, _BUDGET_ROW_ID)
