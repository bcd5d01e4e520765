"""The resumable bulk import of links from tasks to goals."""

from collections.abc import Sequence
from enum import StrEnum

from afterword.api.tasks.v1.workstream_service_pb2 import (
    ImportTaskGoalLinksRequest,
    ImportTaskGoalLinksResponse,
    TaskGoalLink,
)
from afterword.common.accounts.idempotency import load_mutation_receipt
from afterword.common.accounts.transaction import AccountTransaction
from afterword.tasks.app import task_writes
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import encode_request_content
from afterword.tasks.domain.planning.workstreams import CONFLICT_MESSAGE
from afterword.tasks.domain.task import apply_task_changes, is_in_generation
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals, workstreams

LINK_BATCH_SIZE = 100


class LinkOutcome(StrEnum):
    """The values are stored in the receipt."""

    IMPORTED = "imported"
    UNCHANGED = "unchanged"
    FAILED = "failed"


async def import_task_goal_links(
    dependencies: PlanningDependencies, request: ImportTaskGoalLinksRequest
) -> ImportTaskGoalLinksResponse:
    """Each batch commits its outcomes to the receipt, so a retry resumes after the last committed batch."""
    links = request.links

    async def apply_next_batch(tx: AccountTransaction) -> list[LinkOutcome]:
        generation = await require_generation(tx, request.account_generation, CONFLICT_MESSAGE)
        content = encode_request_content(request)
        receipt = await load_mutation_receipt(
            tx, generation, "task-goal-link-import", request.request_id, content, CONFLICT_MESSAGE
        )
        outcomes = list(map(LinkOutcome, receipt.stored_outcome["outcomes"])) if receipt.stored_outcome else []
        if receipt.stored_outcome is None or len(outcomes) < len(links):
            batch_start = len(outcomes)
            outcomes += await _import_links(tx, generation, links[batch_start : batch_start + LINK_BATCH_SIZE])
            status = "completed" if len(outcomes) == len(links) else "processing"
            stored_outcomes = [outcome.value for outcome in outcomes]
            receipt.save_outcome({"outcomes": stored_outcomes, "status": status, "updated_at": tx.now})
        return outcomes

    outcomes = await dependencies.accounts.run_transaction(request.owner, apply_next_batch)
    while len(outcomes) < len(links):
        outcomes = await dependencies.accounts.run_transaction(request.owner, apply_next_batch)
    failed_ids = [link.task_id for link, outcome in zip(links, outcomes, strict=True) if outcome is LinkOutcome.FAILED]
    return ImportTaskGoalLinksResponse(
        imported=outcomes.count(LinkOutcome.IMPORTED),
        unchanged=outcomes.count(LinkOutcome.UNCHANGED),
        failed=len(failed_ids),
        failure_task_ids=failed_ids,
    )


async def _import_links(tx: AccountTransaction, generation: int, links: Sequence[TaskGoalLink]) -> list[LinkOutcome]:
    # Prefetch in one round trip. The transaction serves each link's reads from the rows that it has already read.
    task_paths = [tx.build_path(action_items.COLLECTION, link.task_id) for link in links]
    goal_paths = [goals.GOALS.build_path(tx, link.goal_id) for link in links]
    await tx.get_many(task_paths + goal_paths)
    return [await _import_link(tx, generation, link) for link in links]


async def _import_link(tx: AccountTransaction, generation: int, link: TaskGoalLink) -> LinkOutcome:
    task = await action_items.get_action_item(tx, link.task_id)
    goal = await goals.get_goal(tx, link.goal_id)
    if task is None or task.deleted or goal is None or task.goal_id not in ("", goal.id):
        return LinkOutcome.FAILED
    if not is_in_generation(task, generation) or goal.account_generation != generation:
        return LinkOutcome.FAILED
    if task.workstream_id:
        workstream = await workstreams.get_workstream(tx, task.workstream_id)
        if workstream is None or workstream.goal_id != goal.id:
            return LinkOutcome.FAILED
    if task.goal_id:
        return LinkOutcome.UNCHANGED
    linked_task = apply_task_changes(task, tx.now, goal_id=goal.id, account_generation=generation)
    await task_writes.save_owner_change(tx, task, linked_task)
    return LinkOutcome.IMPORTED
