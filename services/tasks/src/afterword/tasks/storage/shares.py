"""`task_shares`, stored outside any account so that a token alone locates a share, and each recipient's acceptances."""

import hashlib
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Expiry, Index, Reader, Unindexed, build_path

COLLECTION = "task_shares"
ACCEPTANCES = "task_share_acceptances"
SHARE_TTL = timedelta(days=30)
BY_SENDER = Index(COLLECTION, equal=("uid",))
Expiry(COLLECTION, "expires_at")
Expiry(ACCEPTANCES, "expires_at")
Unindexed(COLLECTION)


@dataclass(frozen=True)
class Share:
    uid: str
    generation: int
    """The generation of the sender's account fence, so that deleting the account invalidates the link."""
    task_ids: list[str]
    expires_at: datetime


def save_share(tx: AccountTransaction, token: str, share: Share) -> None:
    tx.put(build_path(COLLECTION, _hash_token(token)), asdict(share))


async def get_share(reader: Reader, token: str) -> Share | None:
    row = await reader.get(build_path(COLLECTION, _hash_token(token)))
    return Share(**row.data) if row else None


async def has_acceptance(account: Account, token: str) -> bool:
    return await account.get(account.build_path(ACCEPTANCES, _hash_token(token))) is not None


def save_acceptance(tx: AccountTransaction, token: str, share: Share) -> None:
    tx.put(tx.build_path(ACCEPTANCES, _hash_token(token)), {"expires_at": share.expires_at})


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
