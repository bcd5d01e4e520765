"""The `SourceSyncTarget` through which conversation events and SyncSource calls reach memories."""

from collections.abc import Iterable, Sequence

from afterword.common.accounts.transaction import Account
from afterword.memory.app import conversation_sync
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.sync.conversation_sync import CitationKey, SourceUpdate


class MemorySyncTarget:
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def list_citations(self, account: Account, conversation_ids: Sequence[str]) -> Iterable[CitationKey]:
        return await conversation_sync.list_citations(self._dependencies, account, conversation_ids)

    async def apply_update(self, update: SourceUpdate) -> None:
        await conversation_sync.apply_source_update(self._dependencies, update)
