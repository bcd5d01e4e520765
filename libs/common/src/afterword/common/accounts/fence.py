"""The account fence: `account_deletions/{uid}`. Privacy writes it; every read and write of every service checks it."""

from dataclasses import dataclass
from datetime import datetime

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.common.clock import EPOCH, to_datetime
from afterword.common.errors import AccountClosedError
from afterword.common.store import Row, build_path

COLLECTION = "account_deletions"
CANCELLED_STATUSES = ("cancelled", "billing_failed")


def build_fence_path(uid: str) -> str:
    return build_path(COLLECTION, uid)


def build_background_owner(uid: str, generation: int) -> Owner:
    """The owner for work that has no credential. The fence admits it only while the account is at `generation`."""
    return Owner(uid=uid, surface=SURFACE_APP, generation=generation)


@dataclass(frozen=True, slots=True)
class Fence:
    status: str | None = None
    generation: int = 0
    wiped_at: datetime | None = None

    @classmethod
    def from_row(cls, row: Row | None) -> Fence:
        """Omi's markers have no generation or `wiped_at`; a completed one was last written when its wipe ended."""
        if row is None:
            return cls()
        status = row.data.get("wipe_status") or "pending"
        wiped_at = row.data.get("wiped_at") or (row.updated_at if status == "completed" else None)
        return cls(status, row.data.get("generation", 0), wiped_at)

    @property
    def is_wiping(self) -> bool:
        return self.status not in (None, "completed", *CANCELLED_STATUSES)

    def require_open(self, owner: Owner) -> None:
        """Raises AccountClosedError during a wipe, or if `owner`'s generation or credential predates the last wipe."""
        if owner.HasField("generation"):
            is_current = owner.generation == self.generation
        else:
            is_current = to_datetime(owner.credential_issued_at) >= (self.wiped_at or EPOCH)
        if self.is_wiping or not is_current:
            raise AccountClosedError(
                "The account is deleted or being deleted",
                detail={"code": "account_deletion_in_progress", "status": self.status, "retryable": False},
            )
