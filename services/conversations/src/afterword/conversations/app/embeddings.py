"""Computes and stores the embeddings that search uses."""

from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import Account, AccountStore, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.search.tokenizer import can_embed
from afterword.common.store import build_collection_query
from afterword.conversations.app import job_kinds
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import redact_on_thread
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.search_index import list_passages
from afterword.conversations.storage import search_vectors
from afterword.conversations.storage.conversations import ConversationRepository
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION, is_live
from afterword.conversations.storage.search_index_cache import SearchIndexCache
from afterword.policy.access import AccessLevel

BACKFILL_PAGE_SIZE = 50


async def load_search_index(
    accounts: AccountStore,
    conversations: ConversationRepository,
    embedder: Embedder,
    level: AccessLevel,
    account: Account,
) -> SearchIndexCache:
    """Starts a backfill if vectors are missing. It loads a cache in `dependencies`, so cannot take that object."""
    cache = await SearchIndexCache.load(account, conversations, partial(redact_on_thread, level=level))
    if cache.has_missing_embeddings and await embedder.wait_for_model():
        await accounts.run_transaction(account.background_owner, partial(_enqueue_backfill, None))
    return cache


async def embed_conversation(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Embed the passages that have no vector, and delete unused vectors. Does nothing without an embedding model."""
    account = await dependencies.accounts.open_account(owner)
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    if stored is None:
        return
    (vectors,) = await search_vectors.get_vectors(account, [conversation_id])
    passages = {
        search_vectors.compute_digest(passage): passage
        async for passage in iterate_cooperatively(await _collect_passages(stored.aggregate))
        if can_embed(passage)
    }
    if passages.keys() == vectors.keys():
        return
    missing_digests = [digest for digest in passages if digest not in vectors]
    new_vectors = await dependencies.embedder.embed([passages[digest] for digest in missing_digests])
    if new_vectors is None:
        return
    vectors.update(zip(missing_digests, new_vectors, strict=True))
    parts = search_vectors.encode_parts({digest: vectors[digest] for digest in passages})

    async def apply_part(index: int, tx: AccountTransaction) -> None:
        if is_live(await tx.get(stored.row.path)):
            await search_vectors.save_part(tx, conversation_id, parts, index)

    for index in reversed(range(len(parts))):
        await dependencies.accounts.run_transaction(owner, partial(apply_part, index))


async def backfill_embeddings(dependencies: ConversationDependencies, owner: Owner, after_id: str | None) -> None:
    """Embed one page of conversations, and enqueue the next. Covers those stored by Omi, or without a model."""
    account = await dependencies.accounts.open_account(owner)
    cursor = (after_id,) if after_id else None
    query = build_collection_query(
        account.root, CONVERSATIONS_COLLECTION, after=cursor, limit=BACKFILL_PAGE_SIZE, fields=()
    )
    rows = await account.query(query)
    for row in rows:
        await embed_conversation(dependencies, owner, row.id)
    if len(rows) == BACKFILL_PAGE_SIZE:
        await dependencies.accounts.run_transaction(owner, partial(_enqueue_backfill, rows[-1].id))


async def _enqueue_backfill(after_id: str | None, tx: AccountTransaction) -> None:
    tx.enqueue_job(job_kinds.BACKFILL_EMBEDDINGS, {"after": after_id})


async def _collect_passages(aggregate: ConversationAggregate) -> list[str]:
    """The distinct passages of every access level. One that redaction changed has its own embedding."""
    passages = list_passages(aggregate)
    for level in (AccessLevel.DEFAULT, AccessLevel.GRANTED):
        redacted = await redact_on_thread(aggregate, level)
        if not redacted.withheld_count:
            break
        passages += list_passages(redacted.aggregate)
    return list(dict.fromkeys(passages))
