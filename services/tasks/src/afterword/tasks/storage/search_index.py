"""The in-memory search index over an account's task descriptions."""

import asyncio
from collections.abc import Iterable
from itertools import islice
from weakref import WeakSet

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.ml.search import SearchIndex
from afterword.policy.access import AccessLevel
from afterword.policy.secrets import mask_secrets
from afterword.tasks.domain.disclosure import is_restricted_task
from afterword.tasks.storage import action_items
from afterword.tasks.storage.action_items import TaskCache
from afterword.tasks.storage.collection_cache import CollectionCache

INDEX_TTL_SECONDS = 3600
"""Longer than that of the task cache, since embeddings are expensive to compute."""


class TaskSearchIndex:
    """A `CachedView`. A task matches by keyword immediately, and by similarity once its vector is set."""

    def __init__(self, access: AccessLevel) -> None:
        self._access = access
        self._index = SearchIndex()
        self._texts: dict[str, str] = {}
        self._unembedded_texts: dict[str, str] = {}
        self._indexed_views: WeakSet[CollectionCache[ActionItem]] = WeakSet()
        self.embedding_task: asyncio.Task[None] | None = None
        """The background task that embeds the remaining texts."""

    @classmethod
    async def load(cls, task_cache: TaskCache, access: AccessLevel, account: Account) -> TaskSearchIndex:
        cached_tasks = await task_cache.get(account)
        index = cls(access)
        index._indexed_views.add(cached_tasks)
        tasks = [(task.id, task) for task in cached_tasks.list_records(action_items.ALL)]
        await asyncio.to_thread(index._index_tasks, tasks)
        return index

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        if changed_ids := list(changes.get(action_items.COLLECTION, ())):
            tasks = await action_items.get_action_items(account, changed_ids)
            self._index_tasks(zip(changed_ids, tasks, strict=True))

    def estimate_size(self) -> int:
        return self._index.nbytes + 1

    @property
    def is_embedding(self) -> bool:
        return self.embedding_task is not None and not self.embedding_task.done()

    @property
    def has_unembedded_texts(self) -> bool:
        return bool(self._unembedded_texts)

    def reconcile_tasks(self, cached_tasks: CollectionCache[ActionItem]) -> None:
        """Reindex from `cached_tasks` if it was reloaded, since it may then include rows from an external writer."""
        if cached_tasks not in self._indexed_views:
            self._indexed_views.add(cached_tasks)
            task_ids = {*cached_tasks.ids, *self._texts}
            self._index_tasks((task_id, cached_tasks.get_record(task_id)) for task_id in task_ids)

    def search_ids(self, query: str, query_vector: bytes | None, limit: int) -> list[str]:
        return [hit.key for hit in islice(self._index.search(query, query_vector), limit)]

    def get_unembedded_texts(self, limit: int) -> dict[str, str]:
        """Return up to `limit` texts that have no vector, by task id."""
        return dict(islice(self._unembedded_texts.items(), limit))

    def set_vector(self, task_id: str, text: str, vector: bytes) -> None:
        """Has no effect if the task was edited or deleted since `text` was read."""
        if self._unembedded_texts.get(task_id) == text:
            del self._unembedded_texts[task_id]
            self._index.put(task_id, text, vector)

    def _index_tasks(self, tasks: Iterable[tuple[str, ActionItem | None]]) -> None:
        for task_id, task in tasks:
            text = self._get_searchable_text(task)
            if text is None:
                self._index.remove(task_id)
                self._texts.pop(task_id, None)
                self._unembedded_texts.pop(task_id, None)
            elif self._texts.get(task_id) != text:
                self._texts[task_id] = text
                self._unembedded_texts[task_id] = text
                self._index.put(task_id, text)

    def _get_searchable_text(self, task: ActionItem | None) -> str | None:
        if task is None or task.deleted or task.is_locked:
            return None
        if self._access is AccessLevel.DEFAULT and is_restricted_task(task):
            return None
        return task.description if self._access is AccessLevel.OWNER else mask_secrets(task.description)
