"""Adopts a conversation that Omi's capture completed: extracts it, and does the steps that Omi now skips."""

from contextlib import suppress
from datetime import timedelta

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import adoption_service_pb2 as pb
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.conversations.app import folders, job_kinds, media
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import publish_change, update_conversation
from afterword.conversations.app.processing import enqueue_processing
from afterword.conversations.app.watching import update_watch
from afterword.conversations.domain.adoption import CapturePhase, mark_adopted
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.storage import watches
from afterword.conversations.storage.legacy import capture_rows

RECONCILIATION_DELAYS = (timedelta(seconds=45), timedelta(minutes=3), timedelta(minutes=15))
"""Omi uploads the last audio chunks, and runs its own extraction if that is enabled, after it writes `completed`."""
_STATE_BY_PHASE = {
    CapturePhase.OPEN: pb.ADOPTION_STATE_WATCHING,
    CapturePhase.DEFERRED: pb.ADOPTION_STATE_WATCHING,
    CapturePhase.COMPLETED: pb.ADOPTION_STATE_ADOPTED,
}


async def request_adoption(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> pb.AdoptionState.ValueType:
    """Raises NotFoundError, or FailedPreconditionError if no upstream is configured."""
    if not dependencies.has_upstream:
        raise FailedPreconditionError("Adoption requires AFTERWORD_UPSTREAM_URL")
    state = await watches.ensure_sweep_state(dependencies.documents, dependencies.clock())
    watch = await update_watch(dependencies.accounts, owner, conversation_id, state.cutover_at)
    account = await dependencies.accounts.open_account(owner)
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    if stored is None:
        raise build_not_found_error()
    if stored.aggregate.workings.is_adopted:
        return pb.ADOPTION_STATE_ADOPTED
    return (watch.is_eligible and _STATE_BY_PHASE.get(watch.phase)) or pb.ADOPTION_STATE_SKIPPED


async def adopt_conversation(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Runs after each observed change to a completed row, and writes that row only if it is not adopted yet."""

    async def enqueue_follow_up_jobs(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
        payload = {"conversation_id": conversation_id}
        await enqueue_processing(tx, aggregate)
        tx.enqueue_job(job_kinds.EMBED_CONVERSATION, payload, key=conversation_id)
        for delay in (timedelta(0), *RECONCILIATION_DELAYS):
            key = f"{conversation_id}/{delay.seconds}"
            tx.enqueue_job(job_kinds.RECONCILE_ADOPTION, payload, key=key, run_at=tx.now + delay)

    account = await dependencies.accounts.open_account(owner)
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    if stored is None or capture_rows.classify_row(stored.row) is not CapturePhase.COMPLETED:
        return
    aggregate = stored.aggregate
    if aggregate.is_readable and not aggregate.workings.is_adopted:
        with suppress(NotFoundError):
            await update_conversation(dependencies, owner, conversation_id, mark_adopted, enqueue_follow_up_jobs)
    await folders.recompute_folder_count(dependencies, owner, aggregate.conversation.folder_id)


async def reconcile_adoption(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """List the stored chunks in `audio_files`, and make memory and tasks remove what Omi has extracted a second time.

    `update_audio_files` always writes the row, so the event carries a revision that they have not applied.
    """
    account = await dependencies.accounts.open_account(owner)
    with suppress(NotFoundError):
        await media.update_audio_files(dependencies, account, conversation_id)
        await update_conversation(dependencies, owner, conversation_id, lambda _: None, publish_change)
