"""The cached form of a listed memory, and the orders in which memories are listed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.errors import FailedPreconditionError
from afterword.memory.domain import lifecycle, policy
from afterword.policy.secrets import mask_secrets

_ENTRY_OVERHEAD_BYTES = 450


class ListPosition(NamedTuple):
    """The sort key of the default order, for canonical and historical rows alike: newest first, then by id."""

    negated_updated_at: int
    """In microseconds."""
    memory_id: str

    @classmethod
    def from_item(cls, item: Item) -> ListPosition:
        return cls(-item.memory.updated_at.ToMicroseconds(), item.memory.id)


@dataclass(slots=True)
class ListEntry:
    """A current memory, serialized to a quarter of its size, with the fields that scans filter on."""

    position: ListPosition
    is_archived: bool
    is_locked: bool
    folded_text: str
    serialized_item: bytes
    # Computed on first use, because first-party apps need neither.
    _is_restricted: bool | None = None
    _masked_folded_text: str | None = None

    @classmethod
    def from_item(cls, item: Item) -> ListEntry:
        """Modifies `item`: it clears the fields that no list returns."""
        for field_name in ("ledger", "citations", "admission", "vector"):
            item.ClearField(field_name)
        return cls(
            position=ListPosition.from_item(item),
            is_archived=lifecycle.is_archived(item),
            is_locked=item.memory.is_locked,
            folded_text=item.memory.content.casefold(),
            serialized_item=item.SerializeToString(),
        )

    def to_item(self) -> Item:
        return Item.FromString(self.serialized_item)

    @property
    def is_restricted(self) -> bool:
        if self._is_restricted is None:
            self._is_restricted = policy.is_restricted(self.to_item())
        return self._is_restricted

    @property
    def masked_folded_text(self) -> str:
        if self._masked_folded_text is None:
            content = self.to_item().memory.content
            masked_content = mask_secrets(content)
            self._masked_folded_text = self.folded_text if masked_content == content else masked_content.casefold()
        return self._masked_folded_text

    def estimate_size(self) -> int:
        return _ENTRY_OVERHEAD_BYTES + len(self.serialized_item) + len(self.folded_text)


type SortKey = Callable[[ListEntry], Any]
"""Must give distinct entries distinct keys."""

_SORT_KEYS: dict[str, SortKey | None] = {
    "scoring_desc": None,
    "created_desc": lambda entry: (-entry.to_item().memory.created_at.ToMicroseconds(), entry.position.memory_id),
    "updated_desc": None,
    "manual_first": lambda entry: (not entry.to_item().memory.manually_added, entry.position),
}


def parse_sort(sort: str) -> SortKey | None:
    """Return None for the default order. Raises FailedPreconditionError for an unknown `sort`."""
    if sort and sort not in _SORT_KEYS:
        raise FailedPreconditionError(f"Invalid sort. Expected one of: {', '.join(_SORT_KEYS)}.")
    return _SORT_KEYS.get(sort)
