"""Receives changes to conversations."""

from collections.abc import Iterable, Sequence

from afterword.common.accounts.transaction import Account
from afterword.sync.conversation_sync import CitationKey, SourceUpdate
from afterword.tasks.app import conversation_sync
from afterword.tasks.app.dependencies import TaskDependencies


class TaskSyncTarget:
    """The service's `SourceSyncTarget`."""

    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def list_citations(self, account: Account, conversation_ids: Sequence[str]) -> Iterable[CitationKey]:
        return await conversation_sync.list_citations(self._dependencies, account, conversation_ids)

    async def apply_update(self, update: SourceUpdate) -> None:
        await conversation_sync.apply_source_update(self._dependencies, update)
