"""Hybrid keyword and vector search over task descriptions."""

import weakref
from dataclasses import dataclass

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.ml.embedder import Embedder
from afterword.policy.access import AccessLevel
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.disclosure import can_read_task
from afterword.tasks.storage import action_items
from afterword.tasks.storage.search_index import TaskSearchIndex

DEFAULT_RESULT_COUNT = 10
EMBEDDING_BATCH_SIZE = 256
"""A search waits for one batch. The remaining tasks are embedded in the background, incomplete tasks first."""


@dataclass(frozen=True)
class SearchResult:
    tasks: list[ActionItem]
    is_keyword_only: bool
    """Whether the embedding model was unavailable."""


async def search_action_items(dependencies: TaskDependencies, owner: Owner, query: str, limit: int) -> SearchResult:
    """A `limit` of 0 means `DEFAULT_RESULT_COUNT`."""
    account = await dependencies.accounts.open_account(owner)
    index = await dependencies.search_indexes[AccessLevel.from_owner(owner)].get(account)
    index.reconcile_tasks(await dependencies.task_cache.get(account))
    query_vectors = await dependencies.embedder.embed([query])
    query_vector = query_vectors[0] if query_vectors else None
    if query_vector and not index.is_embedding:
        await _start_embedding(dependencies, index)
    task_ids = index.search_ids(query, query_vector, limit or DEFAULT_RESULT_COUNT)
    # Filtered again, since a task may have changed after it was indexed.
    tasks = filter(None, await action_items.get_action_items(account, task_ids))
    visible_tasks = [task for task in tasks if not task.deleted and not task.is_locked and can_read_task(owner, task)]
    return SearchResult(visible_tasks, is_keyword_only=query_vector is None)


async def _start_embedding(dependencies: TaskDependencies, index: TaskSearchIndex) -> None:
    await _embed_batch(dependencies.embedder, index)
    if index.has_unembedded_texts and not index.is_embedding:
        embedding = _embed_remaining_texts(dependencies.embedder, weakref.ref(index))
        index.embedding_task = dependencies.background.spawn(embedding)


async def _embed_remaining_texts(embedder: Embedder, index_ref: weakref.ref[TaskSearchIndex]) -> None:
    """The reference is weak, so that the loop ends when the cache evicts the index."""
    while await _embed_batch(embedder, index_ref()):
        pass


async def _embed_batch(embedder: Embedder, index: TaskSearchIndex | None) -> int:
    """Return the number of texts embedded: 0 if none remain or the model is unavailable."""
    if index is None or not index.has_unembedded_texts:
        return 0
    texts = index.get_unembedded_texts(EMBEDDING_BATCH_SIZE)
    vectors = await embedder.embed(list(texts.values()))
    if not vectors:
        return 0
    for (task_id, text), vector in zip(texts.items(), vectors, strict=True):
        index.set_vector(task_id, text, vector)
    return len(texts)
