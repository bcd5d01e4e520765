"""An account's head in one service: a document that every write advances.

It serializes the account's transactions, and lists the recently written paths, so that a replica can update a cache
by reading only those. When the list reaches `PATHS_PER_PAGE` it moves to a ring buffer of pages.

Format 1 stored that list as `changes` and fails on a head without it. Storing it as `changed_paths` therefore stops
a format 1 replica that is still running from misreading or overwriting the account's encrypted rows.
"""

from dataclasses import dataclass

from afterword.common.encryption.policy import Layout
from afterword.common.store import Reader, Row, Transaction, Unindexed

HEADS = "heads"
PATHS_PER_PAGE = 64
RING_PAGE_COUNT = 256
MAX_COMMIT_PATHS = 2000
UNINDEXED = Unindexed(HEADS), Unindexed("change_pages")


@dataclass(frozen=True, slots=True)
class Head:
    path: str
    sequence: int = 0
    """How many commits this generation of the account has had in this service."""
    page: int = 0
    changes: str = ""
    """Paths below the account, each ending in a newline."""
    layout: Layout | None = None
    """The layout of the last write. None if the account has had no write."""

    @classmethod
    def from_row(cls, path: str, row: Row | None) -> Head:
        if row is None:
            return cls(path)
        data = row.data
        if "layout" not in data:
            return cls(path, data["sequence"], data["page"], data["changes"], Layout.FORMAT_1)
        return cls(path, data["sequence"], data["page"], data["changed_paths"], Layout(data["layout"]))

    def advance(self, tx: Transaction, changed_paths: list[str], layout: Layout) -> None:
        """Write the next head in `tx`, with `changed_paths` appended to its list."""
        page = self.page
        changes = "".join(f"{path}\n" for path in changed_paths)
        if len(changed_paths) > MAX_COMMIT_PATHS:  # Too many to list: skip past the ring, so that every cache reloads.
            page += RING_PAGE_COUNT + 1
            changes = ""
        elif self.changes.count("\n") >= PATHS_PER_PAGE:
            tx.put(self._build_page_path(page), {"page": page, "changes": self.changes})
            page += 1
        else:
            changes = self.changes + changes
        tx.put(
            self.path, {"sequence": self.sequence + 1, "page": page, "changed_paths": changes, "layout": layout.value}
        )

    async def read_changes_since(self, previous: Head, reader: Reader) -> set[str] | None:
        """Return the paths written after `previous`, or None if the ring has overwritten some of them."""
        pages = range(previous.page, self.page)
        if len(pages) > RING_PAGE_COUNT:
            return None
        rows = await reader.get_many([self._build_page_path(page) for page in pages])
        page_changes = []
        for page, row in zip(pages, rows, strict=True):
            if row is None or row.data["page"] != page:
                return None
            page_changes.append(row.data["changes"])
        new_changes = "".join([*page_changes, self.changes])[len(previous.changes) :]
        return set(new_changes.split("\n")[:-1])

    def _build_page_path(self, page: int) -> str:
        return f"{self.path}/change_pages/{page % RING_PAGE_COUNT}"
