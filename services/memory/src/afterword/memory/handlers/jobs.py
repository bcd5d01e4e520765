"""One handler for each kind in `app/job_kinds.py`."""

from afterword.common.background.jobs import Job
from afterword.memory.app import cleanup, embeddings, maintenance, reviews
from afterword.memory.app.dependencies import MemoryDependencies


async def handle_maintenance(dependencies: MemoryDependencies, job: Job) -> None:
    await maintenance.run_maintenance(dependencies, job.owner)


async def handle_embedding(dependencies: MemoryDependencies, job: Job) -> None:
    await embeddings.embed_memories(dependencies, job.owner, job.payload["ids"])


async def handle_cleanup(dependencies: MemoryDependencies, job: Job) -> None:
    await cleanup.delete_legacy_rows(dependencies, job.owner, job.payload["ids"], job.payload["evidence_ids"])


async def handle_review_timeout(dependencies: MemoryDependencies, job: Job) -> None:
    await reviews.expire_review(dependencies, job.owner, job.payload["review_id"])
