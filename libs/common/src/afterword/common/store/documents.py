"""The values that a document store reads and writes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from afterword.common.clock import EPOCH

type Document = dict[str, Any]
"""Values are None, bool, int, float, str, bytes, datetimes with a zone, and lists and dicts of these."""

DELETE: Any = object()
"""Removes a field, as a value in a merging write."""


@dataclass(frozen=True, slots=True)
class Row:
    path: str
    data: Document
    version: int
    """The time of the last write, in microseconds. It differs after every change."""

    @property
    def id(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def updated_at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.version)


@dataclass(frozen=True, slots=True)
class Write:
    """Replaces the document; deletes it if `data` is None; with `merge`, sets only these top-level fields."""

    path: str
    data: Document | None
    merge: bool = False

    def apply_to(self, current: Document | None) -> Document | None:
        """Return the document that this write makes of `current`. None stands for an absent document."""
        if self.data is None or not self.merge:
            return self.data
        merged = (current or {}) | self.data
        return {name: value for name, value in merged.items() if value is not DELETE}
