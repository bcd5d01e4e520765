"""The fence document as its writer sees it: the progress of a running wipe, and afterwards its receipt."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from afterword.common.accounts.fence import COLLECTION, Fence
from afterword.common.store import Document, Index, Reader, Row, build_collection_query

BY_STATUS = Index(COLLECTION, equal=("wipe_status",))
UNFINISHED_STATUSES = ("pending", "running", "failed", "retrying", "deleting_auth")


@dataclass
class DeletionMarker:
    """Every field that is written back, so the first write removes any feedback that Omi stored on the marker."""

    status: str
    job_id: str
    generation: int
    requested_at: datetime
    highest_generation: int = 0
    removed: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_row(cls, row: Row) -> DeletionMarker:
        fence = Fence.from_row(row)
        return cls(
            status=fence.status or "pending",
            job_id=row.data.get("wipe_job_id") or "",
            generation=fence.generation,
            requested_at=row.data.get("requested_at") or row.updated_at,
            highest_generation=row.data.get("highest_generation", 0),
            removed=Counter(row.data.get("removed", {})),
        )

    def to_document(self) -> Document:
        return {
            "wipe_status": self.status,
            "wipe_job_id": self.job_id,
            "generation": self.generation,
            "requested_at": self.requested_at,
            "highest_generation": self.highest_generation,
            "removed": dict(self.removed),
        }

    def to_receipt(self, now: datetime) -> Document:
        """The completed marker. It opens the account's next generation, above any that a client has seen."""
        generation = max(self.generation, self.highest_generation) + 1
        return self.to_document() | {"wipe_status": "completed", "generation": generation, "wiped_at": now}


async def list_unfinished_uids(reader: Reader, *, full_scan: bool) -> list[str]:
    """Omi's oldest markers have no `wipe_status` to query by, so only `full_scan` finds those."""
    if full_scan:
        pages = reader.iterate_pages(build_collection_query("", COLLECTION, fields=("wipe_status", "generation")))
        return [row.id async for page in pages for row in page if Fence.from_row(row).is_wiping]
    return [row.id for status in UNFINISHED_STATUSES for row in await reader.scan(BY_STATUS.build_query("", status))]
