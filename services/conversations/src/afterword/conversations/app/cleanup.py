"""Deletes the residual data of deleted and replaced conversations, and relocates referenced audio chunks.

A result of a merge or split references (`workings.loans`) the chunks under its sources until they are relocated:

- A chunk is deleted only when the conversation that it is stored under is not live, and no live one references it.
- A reference is released only after its copy has been verified, and releasing it enqueues the source's cleanup.
- A chunk under a replaced conversation that no successor took over arrived late, and is assigned to a successor.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.workings_pb2 import Loan
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import AccountClosedError, NotFoundError, UnavailableError
from afterword.common.ml.pinecone import Namespace
from afterword.common.store import Row
from afterword.common.store.batching import delete_in_transactions
from afterword.conversations.app import job_kinds, late_chunks
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import update_conversation
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk
from afterword.conversations.domain.transcript import derive_id
from afterword.conversations.storage import conversations, tombstones
from afterword.conversations.storage.schema import build_conversation_path, is_live

type _ReferenceCache = dict[tuple[str, int], list[Loan]]
"""The chunk references of each conversation, by id and row version."""
DELETE_BATCH_SIZE = 400
MAX_CONCURRENT_CLEANUPS = 4
LATE_CHUNK_DELAYS = (timedelta(minutes=1), timedelta(minutes=10))
_VECTOR_ID_FIELDS = ("memory_id", "conversation_id")
"""The metadata fields that may hold the conversation id. Omi once called conversations memories."""


def enqueue_cleanup(
    tx: AccountTransaction,
    conversation_ids: Sequence[str],
    recording_ids: Sequence[str] = (),
    *,
    run_at: datetime | None = None,
) -> None:
    """Enqueue `delete_residual_data` with these arguments."""
    if conversation_ids:
        payload = {"ids": list(conversation_ids), "recordings": list(recording_ids)}
        tx.enqueue_job(job_kinds.CLEAN_UP, payload, key=derive_id(payload), run_at=run_at)


def enqueue_delayed_cleanups(tx: AccountTransaction, conversation_ids: Sequence[str]) -> None:
    """Repeat the cleanup later, for uploads by Omi's backend that were still in flight."""
    payload = {"ids": list(conversation_ids), "recordings": []}
    for delay in LATE_CHUNK_DELAYS:
        tx.enqueue_job(job_kinds.CLEAN_UP, payload, key=derive_id(payload, delay.seconds), run_at=tx.now + delay)


async def enqueue_relocation(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
    """A `CommitHook` that enqueues `relocate_audio` if `aggregate` has chunk references."""
    if aggregate.workings.loans:
        tx.enqueue_job(job_kinds.RELOCATE_AUDIO, {"conversation_id": aggregate.id}, key=aggregate.id)


def enqueue_vector_deletion(
    dependencies: ConversationDependencies, tx: AccountTransaction, conversation_ids: Sequence[str]
) -> None:
    """Enqueue the deletion of the embeddings that Omi's backend stored in Pinecone for these conversations."""
    vector_ids = [f"{tx.uid}-{conversation_id}" for conversation_id in conversation_ids]
    dependencies.vector_deleter.enqueue_deletion(tx, Namespace.CONVERSATIONS, vector_ids=vector_ids)
    for namespace in (Namespace.CONVERSATIONS, Namespace.TRANSCRIPT_CHUNKS):
        for field in _VECTOR_ID_FIELDS:
            dependencies.vector_deleter.enqueue_deletion(tx, namespace, field=field, values=conversation_ids)


async def run_cleanup(
    dependencies: ConversationDependencies,
    owner: Owner,
    conversation_ids: Sequence[str],
    recording_ids: Sequence[str] = (),
) -> None:
    account = await dependencies.accounts.open_account(owner)
    await delete_residual_data(dependencies, account, conversation_ids, recording_ids)


async def delete_residual_data(
    dependencies: ConversationDependencies,
    account: Account,
    conversation_ids: Sequence[str],
    recording_ids: Sequence[str] = (),
) -> None:
    """Delete everything under those of `conversation_ids` that are not live, except for referenced chunks.

    Also deletes the whole recordings of `recording_ids`: one of `conversation_ids`, followed by its ancestors.
    """
    rows_by_id = dict(
        zip(conversation_ids, await tombstones.list_conversation_rows(account, conversation_ids), strict=True)
    )
    reference_cache: _ReferenceCache = {}

    async def delete_conversation_data(conversation_id: str) -> None:
        row, tombstone = rows_by_id[conversation_id]
        await _delete_nested_documents(dependencies, account, conversation_id)
        if row and tombstone:  # A large merge only soft-deletes its sources.
            await delete_in_transactions(partial(_run_unless_restored, dependencies, account, row.path), [row.path])
        await dependencies.audio.delete_derived_audio(account, conversation_id)
        await _delete_unreferenced_chunks(dependencies, account, conversation_id, tombstone, reference_cache)

    deleted_ids = [conversation_id for conversation_id, rows in rows_by_id.items() if not is_live(rows.row)]
    await gather_with_limit(MAX_CONCURRENT_CLEANUPS, map(delete_conversation_data, deleted_ids))
    if recording_ids and recording_ids[0] in deleted_ids:  # The owner may have restored the conversation since.
        await dependencies.recordings.delete_recordings(account.uid, recording_ids)


async def delete_orphaned_blobs(dependencies: ConversationDependencies, account: Account, conversation_id: str) -> None:
    """Call after writing blobs for a conversation that, or whose account, may have been deleted meanwhile."""
    try:
        await run_cleanup(dependencies, account.background_owner, [conversation_id])
    except AccountClosedError:
        await dependencies.audio.delete_all_chunks(account, conversation_id)


async def relocate_audio(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Copy the referenced chunks under the conversation, and then release the references."""
    account = await dependencies.accounts.open_account(owner)

    def release_references(aggregate: ConversationAggregate) -> None:
        """Keeps a reference that was added meanwhile. The commit that added it enqueued another relocation."""
        copied_names = {loan.new_name for loan in original.workings.loans}
        remaining_loans = [loan for loan in aggregate.workings.loans if loan.new_name not in copied_names]
        del aggregate.workings.loans[:]
        aggregate.workings.loans.extend(remaining_loans)

    async def enqueue_source_cleanup(tx: AccountTransaction, _: ConversationAggregate) -> None:
        enqueue_cleanup(tx, sorted(original.lender_ids))

    try:
        original = (await dependencies.conversations.require_conversation(account, conversation_id)).aggregate
        await dependencies.audio.copy_referenced_chunks(account, original)
        await update_conversation(dependencies, owner, conversation_id, release_references, enqueue_source_cleanup)
    except NotFoundError:  # Any successor references the original chunks, so the copies are unused.
        await delete_residual_data(dependencies, account, [conversation_id])


async def _delete_nested_documents(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> None:
    root = build_conversation_path(account, conversation_id)
    paths = await dependencies.documents.list_descendants(root, DELETE_BATCH_SIZE)
    if paths:
        await dependencies.photos.delete_overflow_blobs(account, conversation_id)
    while nested_paths := [path for path in paths if path != root]:
        await delete_in_transactions(partial(_run_unless_restored, dependencies, account, root), nested_paths)
        paths = await dependencies.documents.list_descendants(root, DELETE_BATCH_SIZE)


async def _run_unless_restored(
    dependencies: ConversationDependencies,
    account: Account,
    conversation_path: str,
    apply_deletes: Callable[[AccountTransaction], Awaitable[None]],
) -> None:
    """Run `apply_deletes` in a transaction. Raises UnavailableError if the conversation is live again."""

    async def apply_guarded_deletes(tx: AccountTransaction) -> None:
        if is_live(await tx.get(conversation_path)):
            raise UnavailableError("The conversation was restored during its cleanup")
        await apply_deletes(tx)

    await dependencies.accounts.run_transaction(account.owner, apply_guarded_deletes)


async def _delete_unreferenced_chunks(
    dependencies: ConversationDependencies,
    account: Account,
    source_id: str,
    tombstone: Row | None,
    reference_cache: _ReferenceCache,
) -> None:
    """Chunks are listed before references are read, so a chunk that arrives meanwhile is not deleted."""
    sizes = await dependencies.audio.list_chunk_sizes(account, source_id)
    if not sizes:
        return
    transferred_digests = tombstones.decode_chunk_digests(tombstone)
    if transferred_digests is not None:
        chunks = [
            Chunk(name, size, source_id, name)
            for name, size in sizes.items()
            if tombstones.compute_chunk_digest(name) not in transferred_digests
        ]
        if chunks:
            await late_chunks.assign_to_successors(dependencies, account, source_id, chunks, enqueue_relocation)
    referenced_names = await _list_referenced_names(dependencies, account, source_id, reference_cache)
    if unreferenced_names := sizes.keys() - referenced_names:
        await dependencies.audio.delete_chunks(account, source_id, unreferenced_names)


async def _list_referenced_names(
    dependencies: ConversationDependencies, account: Account, source_id: str, reference_cache: _ReferenceCache
) -> list[str]:
    """The names of the chunks under `source_id` that a live conversation references."""
    names: list[str] = []
    for row in await conversations.list_rows_by_lender(account, source_id):
        cache_key = row.id, row.version
        if cache_key not in reference_cache:
            stored = await dependencies.conversations.get_conversation(account, row.id)
            if stored is None or not stored.aggregate.is_readable:  # A successor may have just taken its references.
                raise UnavailableError("A conversation that references audio chunks cannot be read")
            reference_cache[cache_key] = list(stored.aggregate.workings.loans)
        names += (loan.name for loan in reference_cache[cache_key] if loan.lender_id == source_id)
    return names
