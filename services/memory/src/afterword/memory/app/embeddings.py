"""Computes and stores the vectors of memories."""

from collections.abc import Iterable, Sequence
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.transaction import Account
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import run_batched_transactions
from afterword.memory.domain import lifecycle
from afterword.memory.storage import memories
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork


async def embed_memories(dependencies: MemoryDependencies, owner: Owner, memory_ids: Sequence[str]) -> None:
    """Store a vector for each of `memory_ids` that has none, unless its content changes during the computation."""
    account = await dependencies.accounts.open_account(owner)
    embedded_items = await memories.get_items(account, memory_ids)
    await add_missing_vectors(dependencies, account, filter(lifecycle.is_active, embedded_items.values()))

    async def apply_vectors(unit_of_work: MemoryUnitOfWork) -> None:
        for memory_id, item in (await unit_of_work.get_items(embedded_items)).items():
            embedded_item = embedded_items[memory_id]
            if item.memory.content == embedded_item.memory.content and not item.vector:
                item.vector = embedded_item.vector
                item.vector_model = embedded_item.vector_model

    await run_batched_transactions(dependencies, partial(dependencies.accounts.run_transaction, owner), apply_vectors)


async def add_missing_vectors(dependencies: MemoryDependencies, account: Account, items: Iterable[Item]) -> None:
    """Set the vector of each of `items` that has none from the current model. No effect if no model is loaded."""
    model_name = dependencies.embedder.name
    unembedded_items = [item for item in items if item.vector_model != model_name]
    vectors = await embed_texts(dependencies, account, [item.memory.content for item in unembedded_items])
    if vectors is None:
        return
    for item, vector in zip(unembedded_items, vectors, strict=True):
        item.vector = vector
        item.vector_model = model_name


async def embed_texts(dependencies: MemoryDependencies, account: Account, texts: Sequence[str]) -> list[bytes] | None:
    """Return a vector for each of `texts`, reusing recent results. None if one is needed and no model is loaded."""
    keys = [account.cipher.compute_digest("vector", text) for text in texts]
    vectors_by_key = {key: vector for key in keys if (vector := dependencies.recent_vectors.get(key))}
    missing_texts_by_key = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors_by_key}
    if missing_texts_by_key:
        vectors = await dependencies.embedder.embed(list(missing_texts_by_key.values()))
        if vectors is None:
            return None
        new_vectors_by_key = dict(zip(missing_texts_by_key, vectors, strict=True))
        dependencies.recent_vectors.update(new_vectors_by_key)
        vectors_by_key |= new_vectors_by_key
    return [vectors_by_key[key] for key in keys]
