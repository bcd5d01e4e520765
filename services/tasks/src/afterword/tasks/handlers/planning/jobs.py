"""Handlers for planning's jobs."""

from afterword.common.background.jobs import Job
from afterword.tasks.app.planning.association import associate_conversation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.nudges import request_nudges
from afterword.tasks.app.planning.proactive_questions import generate_proactive_question
from afterword.tasks.domain.planning.snapshots import GLOBAL_SCOPE


async def handle_associate(dependencies: PlanningDependencies, job: Job) -> None:
    await associate_conversation(dependencies, job.owner, job.payload["conversation_id"])


async def handle_judge_change(dependencies: PlanningDependencies, job: Job) -> None:
    payload = job.payload
    await generate_proactive_question(dependencies, job.owner, payload["kind"], payload["id"], payload["change"])


async def handle_nudge(dependencies: PlanningDependencies, job: Job) -> None:
    """Runs an hour before a task is due, and when a device reports newly blocked work."""
    scope = job.payload.get("device_id", GLOBAL_SCOPE)
    await request_nudges(dependencies, job.owner, scope, job.payload["subject_ids"])
