"""One handler for each of `app.job_kinds`. Each unpacks the payload and calls a use case."""

from afterword.common.background.jobs import Job
from afterword.conversations.app import (
    adoption,
    cleanup,
    conversation_restore,
    embeddings,
    mixdown,
    persistence,
    processing,
    replacement,
)
from afterword.conversations.app.dependencies import ConversationDependencies


async def handle_process_conversation(dependencies: ConversationDependencies, job: Job) -> None:
    await processing.process_conversation(dependencies, job.owner, job.payload["conversation_id"])


async def handle_resolve_dates(dependencies: ConversationDependencies, job: Job) -> None:
    await processing.request_date_resolution(dependencies, job.owner, job.payload["conversation_id"])


async def handle_retry_model(dependencies: ConversationDependencies, job: Job) -> None:
    await processing.retry_model(dependencies, job.owner, processing.ModelRetry(**job.payload))


async def handle_run_replacement(dependencies: ConversationDependencies, job: Job) -> None:
    await replacement.run_replacement(
        dependencies, job.owner, job.payload["replacement_id"], attempt=job.attempt, failure_count=job.failures
    )


async def handle_relocate_audio(dependencies: ConversationDependencies, job: Job) -> None:
    await cleanup.relocate_audio(dependencies, job.owner, job.payload["conversation_id"])


async def handle_clean_up(dependencies: ConversationDependencies, job: Job) -> None:
    await cleanup.run_cleanup(dependencies, job.owner, job.payload["ids"], job.payload["recordings"])


async def handle_announce_conversation(dependencies: ConversationDependencies, job: Job) -> None:
    await conversation_restore.announce_conversation(dependencies, job.owner, job.payload["conversation_id"])


async def handle_build_mixdown(dependencies: ConversationDependencies, job: Job) -> None:
    await mixdown.update_mixdown(dependencies, job.owner, job.payload["conversation_id"])


async def handle_embed_conversation(dependencies: ConversationDependencies, job: Job) -> None:
    await embeddings.embed_conversation(dependencies, job.owner, job.payload["conversation_id"])


async def handle_backfill_embeddings(dependencies: ConversationDependencies, job: Job) -> None:
    await embeddings.backfill_embeddings(dependencies, job.owner, job.payload.get("after"))


async def handle_adopt_conversation(dependencies: ConversationDependencies, job: Job) -> None:
    await adoption.adopt_conversation(dependencies, job.owner, job.payload["conversation_id"])


async def handle_reconcile_adoption(dependencies: ConversationDependencies, job: Job) -> None:
    await adoption.reconcile_adoption(dependencies, job.owner, job.payload["conversation_id"])


async def handle_sweep_overflow(dependencies: ConversationDependencies, job: Job) -> None:
    await persistence.sweep_overflow_blob(dependencies, job.owner, job.payload["path"], job.payload["blob"])
