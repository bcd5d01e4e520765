"""The handlers of the task jobs in `app.job_kinds`."""

from afterword.common.background.jobs import Job
from afterword.tasks.app import shares, task_vectors, tombstone_anchors
from afterword.tasks.app.dependencies import TaskDependencies


async def handle_notify_sharer(dependencies: TaskDependencies, job: Job) -> None:
    await shares.notify_sharer(dependencies, job.owner, job.payload["task_id"])


async def handle_anchor_tombstones(dependencies: TaskDependencies, job: Job) -> None:
    await tombstone_anchors.anchor_conversation_deletions(dependencies, job.owner, job.payload["conversation_id"])


async def handle_delete_task_vectors(dependencies: TaskDependencies, job: Job) -> None:
    await task_vectors.delete_task_vectors(dependencies, job.owner, job.payload["task_ids"])
