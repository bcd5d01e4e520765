"""Planning operations that the action item and Candidate use cases call inside their own transactions."""

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.errors import ConflictError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app import job_kinds
from afterword.tasks.domain.planning import workstreams as rules
from afterword.tasks.domain.planning.subjects import URGENT_BEFORE_DUE
from afterword.tasks.domain.task import get_reminder
from afterword.tasks.storage.planning import attention, chat, goals, workstreams


async def require_valid_links(
    account: Account,
    goal_id: str | None,
    workstream_id: str | None,
    *,
    generation: int | None = None,
    is_goal_unchanged: bool = False,
) -> None:
    """Raises ConflictError unless a task may link to `goal_id` and `workstream_id`.

    If `generation` is given, as it is for a new task, both must be in it. An ended goal requires `is_goal_unchanged`.
    """
    goal = await goals.get_goal(account, goal_id) if goal_id else None
    workstream = await workstreams.get_workstream(account, workstream_id) if workstream_id else None
    if goal_id and not goal:
        raise ConflictError("goal does not exist")
    if workstream_id and not workstream:
        raise ConflictError("workstream does not exist")
    if workstream and workstream.goal_id != (goal_id or ""):
        raise ConflictError("task goal_id must match workstream goal_id")
    if goal and not goal.is_active and not is_goal_unchanged:
        raise ConflictError("ended goal cannot receive new task links")
    if goal and generation not in (None, goal.account_generation):
        raise ConflictError("goal account generation mismatch")
    if workstream and generation not in (None, workstream.account_generation):
        raise ConflictError("workstream account generation mismatch")


async def create_proposed_workstream(tx: AccountTransaction, candidate: Candidate, generation: int) -> str:
    """Save the workstream that an accepted Candidate proposed, with its first event. Returns its id."""
    await require_valid_links(tx, candidate.goal_id, None, generation=generation)
    proposal = candidate.workstream_proposal
    workstream_id = compute_hashed_id("workstream", tx.uid, generation, candidate.candidate_id)
    workstream = rules.build_workstream(
        workstream_id, proposal.title, proposal.objective, candidate.goal_id, generation, tx.now
    )
    workstream.current_state_summary = workstream.objective
    rules.record_borrowed_fields(workstream, ("title", "objective", "current_state_summary"), candidate.evidence_refs)
    first_event = rules.build_system_event("Opened from a suggestion", candidate.evidence_refs)
    workstreams.append_event(tx, workstream, first_event)
    return workstream_id


async def enqueue_task_change_jobs(tx: AccountTransaction, before: ActionItem | None, after: ActionItem | None) -> None:
    """Enqueue the nudge and question jobs that a task write calls for. None means that the task does not exist."""
    if after is None:
        return
    has_new_reminder = get_reminder(after) not in (None, get_reminder(before))
    if has_new_reminder and to_datetime(after.due_at) > tx.now:
        run_at = max(tx.now, to_datetime(after.due_at) - URGENT_BEFORE_DUE)
        tx.enqueue_job(job_kinds.NUDGE, {"subject_ids": [after.id]}, key=after.id, run_at=run_at)
    if before is None:
        await enqueue_question_job(tx, "task", after.id, "created")
    elif (after.status, after.description, after.due_at) != (before.status, before.description, before.due_at):
        await enqueue_question_job(tx, "task", after.id, "completed" if after.completed else "updated")


async def enqueue_question_job(tx: AccountTransaction, entity_type: str, entity_id: str, change: str) -> None:
    """Enqueue `JUDGE_CHANGE` if proactive questions are enabled. It replaces a pending one, so the last change wins."""
    budget = await chat.get_budget(tx)
    if budget.judging:
        tx.enqueue_job(job_kinds.JUDGE_CHANGE, {"kind": entity_type, "id": entity_id, "change": change})


async def list_suppressed_keys(account: Account, generation: int) -> set[str]:
    """The dedupe keys that Later or Dismiss feedback currently hides."""
    return {override.dedupe_key for override in await attention.list_active_overrides(account, generation)}
