"""Every change to a memory is made on an item that a unit of work tracks, and is written by its `flush`."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass

from afterword.api.memory.v1.item_pb2 import ORIGIN_HISTORICAL, Item
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.memory.domain import fingerprints, lifecycle
from afterword.memory.storage import memories

MAX_COMMIT_BYTES = 3_000_000
MAX_COMMIT_ITEMS = 900
_ROW_OVERHEAD_BYTES = 500


@dataclass(frozen=True)
class FlushResult:
    saved_items: list[Item]
    is_complete: bool
    """False if changed items remain that did not fit in the commit."""
    cleanup_ids: list[str]
    """The memories whose rows in Omi's collections are obsolete once the transaction commits."""
    cleanup_evidence_ids: list[str]


class MemoryUnitOfWork:
    """Tracks the items loaded in `tx`, one instance for each id, and saves those that changed."""

    def __init__(self, tx: AccountTransaction) -> None:
        self.tx = tx
        self.now = tx.now
        self._items: dict[str, Item] = {}
        self._snapshots: dict[str, Item] = {}
        self._cleanup_evidence_ids: dict[str, list[str]] = {}  # By memory id.

    async def get_item(self, memory_id: str) -> Item | None:
        return (await self.get_items([memory_id])).get(memory_id)

    async def get_items(self, memory_ids: Iterable[str]) -> dict[str, Item]:
        return self._track_items((await memories.get_items(self.tx, memory_ids)).values())

    async def get_unchanged_items(self, previous_items: Iterable[Item]) -> dict[str, Item]:
        """Load `previous_items` again, and return those whose revision is still the same."""
        revisions = {item.memory.id: item.revision for item in previous_items}
        items = await self.get_items(revisions)
        return {memory_id: item for memory_id, item in items.items() if item.revision == revisions[memory_id]}

    async def get_related_items(self, items: Sequence[Item]) -> dict[str, Item]:
        return self._track_items((await memories.get_related_items(self.tx, items)).values())

    async def find_by_text(self, texts: Iterable[str]) -> dict[str, Item]:
        """Matches only Afterword's rows, since Omi's have no text key."""
        text_keys = [fingerprints.compute_text_key(self.tx.cipher, text) for text in texts]
        return self._track_items(await memories.list_items_by_text_key(self.tx, text_keys))

    async def find_by_topic_key(self, topic_keys: Iterable[str]) -> dict[str, Item]:
        return self._track_items(await memories.list_items_by_topic_key(self.tx, topic_keys))

    async def find_by_source(self, source_ids: Sequence[str]) -> dict[str, Item]:
        return self._track_items(await memories.list_items_citing(self.tx, source_ids))

    def add_item(self, draft: Item) -> Item:
        """Track and return a copy of `draft`, which stays unmodified for a retry of the transaction."""
        item = deepcopy(draft)
        fingerprints.add_missing_marks(self.tx.cipher, item)
        self._items[item.memory.id] = item
        return item

    def request_cleanup(self, memory_id: str) -> None:
        """Report the historical row `memory_id` as obsolete. It must be suppressed when `tx` commits."""
        self._cleanup_evidence_ids.setdefault(memory_id, [])

    def list_changed_items(self) -> list[Item]:
        return [
            item
            for memory_id, item in self._items.items()
            if memory_id not in self._snapshots or item != self._snapshots[memory_id]
        ]

    async def flush(self, *, allow_partial: bool = False) -> FlushResult:
        """Save the changed items in `tx`, tombstones last. With `allow_partial`, stop when the commit is full."""
        changed_items = sorted(self.list_changed_items(), key=lifecycle.is_deleted)
        saved_items: list[Item] = []
        commit_bytes = 0
        async for item in iterate_cooperatively(changed_items):
            commit_bytes += item.ByteSize() * 3 // 2 + _ROW_OVERHEAD_BYTES
            is_commit_full = commit_bytes > MAX_COMMIT_BYTES or len(saved_items) == MAX_COMMIT_ITEMS
            if allow_partial and saved_items and is_commit_full:
                break
            if lifecycle.is_legacy(item):
                self._record_obsolete_rows(item)
            memories.save_item(self.tx, item)
            saved_items.append(item)
        return FlushResult(
            saved_items=saved_items,
            is_complete=len(saved_items) == len(changed_items),
            cleanup_ids=list(self._cleanup_evidence_ids),
            cleanup_evidence_ids=[
                evidence_id for evidence_ids in self._cleanup_evidence_ids.values() for evidence_id in evidence_ids
            ],
        )

    def _track_items(self, loaded_items: Iterable[Item]) -> dict[str, Item]:
        """Return the tracked instance of each of `loaded_items`, by id."""
        tracked_items = {}
        for item in loaded_items:
            memory_id = item.memory.id
            if memory_id not in self._items:
                fingerprints.add_missing_marks(self.tx.cipher, item)
                self._items[memory_id] = item
                self._snapshots[memory_id] = deepcopy(item)
            tracked_items[memory_id] = self._items[memory_id]
        return tracked_items

    def _record_obsolete_rows(self, item: Item) -> None:
        """Call before saving a legacy `item`. Only Omi's canonical items have evidence rows of their own."""
        snapshot = self._snapshots.get(item.memory.id, item)
        retained_ids = {evidence.evidence_id for evidence in item.memory.evidence}
        removed_ids = [
            evidence.evidence_id for evidence in snapshot.memory.evidence if evidence.evidence_id not in retained_ids
        ]
        if lifecycle.is_historical_only(item) or lifecycle.is_deleted(item) or removed_ids:
            self._cleanup_evidence_ids[item.memory.id] = [] if item.origin == ORIGIN_HISTORICAL else removed_ids
