"""The desktop app's Chat-first poll: apply its receipts, create the intents that are due, and list undelivered ones."""

from datetime import tzinfo

from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2 import MaterializePromptsRequest
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.errors import ConflictError
from afterword.tasks.app import visibility
from afterword.tasks.app.planning.chat_access import require_chat_access
from afterword.tasks.app.planning.deferrals import release_due_deferrals
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.task_queries import list_open_tasks
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.planning import intents, question_budget
from afterword.tasks.domain.planning.goals import select_current_goal
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import chat, goals

MAX_INTENTS_PER_POLL = 8


async def materialize_prompts(
    dependencies: PlanningDependencies, request: MaterializePromptsRequest
) -> list[pb.ProactiveIntent]:
    """Return the oldest undelivered intents. A poll from a background or still loading window changes nothing.

    Raises ConflictError for an invalid receipt, after committing the receipts that precede it.
    """
    if not (request.window_foreground and request.initial_page_loaded):
        await require_chat_access(await dependencies.accounts.open_account(request.owner), request)
        return []
    generation = request.control_generation
    time_zone = await dependencies.clients.get_time_zone(request.owner)

    async def apply_poll(tx: AccountTransaction) -> ConflictError | None:
        await require_chat_access(tx, request)
        # Built first, because it reads caches, which a transaction cannot do after a write.
        opener = await suppress_failure(_build_due_opener(dependencies, tx, request, time_zone))
        try:
            await _apply_receipts(tx, request)
        except ConflictError as error:
            return error
        await release_due_deferrals(tx, generation)
        await suppress_failure(_set_questions_enabled(tx, generation, dependencies.model is not None))
        if opener:
            chat.save_intent(tx, opener)
        return None

    if receipt_error := await dependencies.accounts.run_transaction(request.owner, apply_poll):
        raise receipt_error
    account = await dependencies.accounts.open_account(request.owner)
    undelivered = await chat.list_undelivered_intents(account, generation, 2 * MAX_INTENTS_PER_POLL)
    return [intent for intent in undelivered if await _can_deliver(account, intent)][:MAX_INTENTS_PER_POLL]


async def _build_due_opener(
    dependencies: PlanningDependencies, account: Account, request: MaterializePromptsRequest, time_zone: tzinfo | None
) -> pb.ProactiveIntent | None:
    """Build the cold start if the generation has none, or else today's opener if it is due.

    Without `time_zone` the owner's date is unknown, so the daily opener is left to a later poll.
    """
    generation = request.control_generation
    cold_start = await chat.get_cold_start(account, generation)
    if cold_start is None:
        return await _build_cold_start(dependencies, account, generation)
    # A terminal receipt either closes the cold start, or fails the poll before the opener is saved.
    is_blocked = intents.is_cold_start_active(cold_start) and not request.cold_start_sequence_terminal_receipts
    if time_zone is None or is_blocked:
        return None
    today = account.now.astimezone(time_zone).date()
    continuity_key = f"daily:{today}"
    source = pb.INTENT_SOURCE_DAILY_OPENER
    is_cold_start_day = to_datetime(cold_start.created_at).astimezone(time_zone).date() == today
    if is_cold_start_day or await chat.get_intent_by_key(account, generation, source, continuity_key):
        return None
    return await _build_goal_opener(dependencies, account, generation, source, continuity_key, min_task_count=0)


async def _build_cold_start(
    dependencies: PlanningDependencies, account: Account, generation: int
) -> pb.ProactiveIntent:
    """A rich cold start if the account has an active goal and an open task, or else a sparse one."""
    continuity_key = intents.build_cold_start_key(generation)
    rich_cold_start = await _build_goal_opener(
        dependencies, account, generation, pb.INTENT_SOURCE_COLD_START_RICH, continuity_key, min_task_count=1
    )
    if rich_cold_start:
        return rich_cold_start
    question = intents.build_cold_start_question(continuity_key)
    source = pb.INTENT_SOURCE_COLD_START_SPARSE
    return intents.build_intent(
        account.uid, generation, source, continuity_key, question.subject, [question], account.now
    )


async def _build_goal_opener(
    dependencies: PlanningDependencies,
    account: Account,
    generation: int,
    source: intents.IntentSource,
    continuity_key: str,
    *,
    min_task_count: int,
) -> pb.ProactiveIntent | None:
    """Returns None if there is no active goal, or there are fewer than `min_task_count` open tasks."""
    goal = select_current_goal(goals.list_active_oldest_first(await dependencies.goal_cache.get(account)))
    if goal is None:
        return None
    tasks = await list_open_tasks(dependencies, account, intents.MAX_OPENER_TASKS)
    if len(tasks) < min_task_count:
        return None
    subject = pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_GOAL, id=goal.id)
    blocks = intents.build_opener_blocks(goal, [task.id for task in tasks])
    return intents.build_intent(account.uid, generation, source, continuity_key, subject, blocks, account.now)


async def _apply_receipts(tx: AccountTransaction, request: MaterializePromptsRequest) -> None:
    generation = request.control_generation
    for receipt in request.receipts:
        await _apply_delivery_receipt(tx, generation, receipt.intent_id, receipt.receipt_id)
    for terminal_receipt in request.cold_start_sequence_terminal_receipts:
        cold_start = await chat.get_cold_start(tx, generation) or pb.ProactiveIntent()
        intents.close_cold_start(cold_start, terminal_receipt)
        chat.save_intent(tx, cold_start)


async def _apply_delivery_receipt(tx: AccountTransaction, generation: int, intent_id: str, receipt_id: str) -> None:
    intent = await chat.get_intent(tx, intent_id)
    if intent is None or intent.account_generation != generation:
        # The intent was deleted after the app fetched it. An error would make the app retry indefinitely.
        if await chat.has_intent_tombstone(tx, intent_id):
            return
        raise ConflictError(intents.INVALID_RECEIPT_MESSAGE)
    if not intents.mark_delivered(intent, receipt_id, tx.now):
        return
    chat.save_intent(tx, intent)
    if intent.source == pb.INTENT_SOURCE_AGENT_JUDGMENT:
        budget = await chat.get_budget(tx, generation)
        question_budget.spend_turn(budget, intent.intent_id, tx.now)
        chat.save_budget(tx, budget)


async def _set_questions_enabled(tx: AccountTransaction, generation: int, is_enabled: bool) -> None:
    """Task and goal writes enqueue a `JUDGE_CHANGE` job only while the budget's `judging` flag is set."""
    budget = await chat.get_budget(tx, generation)
    if budget.judging != is_enabled:
        budget.judging = is_enabled
        chat.save_budget(tx, budget)


async def _can_deliver(account: Account, intent: pb.ProactiveIntent) -> bool:
    """False for a cold start restored from another account or generation, and for a locked or withheld task."""
    if intent.source in intents.COLD_START_SOURCES:
        return intent.intent_id == intents.build_cold_start_id(account.uid, intent.account_generation)
    if intent.subject.kind != pb.CHAT_SUBJECT_KIND_TASK:
        return True
    task = await action_items.get_action_item(account, intent.subject.id)
    return task is None or (not task.is_locked and visibility.filter_task(account.owner, task) is not None)
