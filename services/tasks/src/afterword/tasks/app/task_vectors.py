"""Deletes the vectors that Omi stored in Pinecone for tasks."""

from collections.abc import Sequence

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.ml.pinecone import Namespace
from afterword.tasks.app.dependencies import TaskDependencies


async def delete_task_vectors(dependencies: TaskDependencies, owner: Owner, task_ids: Sequence[str]) -> None:
    """Delete by id and by metadata, so that a vector is found under either scheme. No effect without Pinecone."""
    if pinecone := dependencies.pinecone:
        await pinecone.delete_by_ids(Namespace.TASKS, [f"{owner.uid}-{task_id}" for task_id in task_ids])
        await pinecone.delete_by_filter(Namespace.TASKS, owner.uid, "action_item_id", task_ids)
