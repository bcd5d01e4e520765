"""Stores a task share that Omi kept in Redis, under the same token. `afterword cutover` calls it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.common.accounts.transaction import AccountStore, AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.common.errors import AccountClosedError
from afterword.tasks.storage import shares
from afterword.tasks.storage.shares import SHARE_TTL, Share


@dataclass(frozen=True)
class UpstreamShare:
    token: str
    uid: str
    task_ids: list[str]
    expires_at: datetime
    recipient_uids: Sequence[str]
    """The accounts that have accepted it."""


async def import_share(accounts: AccountStore, upstream_share: UpstreamShare, *, dry_run: bool) -> None:
    """Idempotent. Raises AccountClosedError if the sender's account was deleted after the link was created."""
    token = upstream_share.token
    sender = await accounts.open_account(_build_owner(upstream_share.uid, upstream_share))
    if dry_run:
        return
    share = Share(sender.uid, sender.generation, upstream_share.task_ids, upstream_share.expires_at)

    async def save_acceptance(tx: AccountTransaction) -> None:
        if not await shares.has_acceptance(tx, token):
            shares.save_acceptance(tx, token, share)

    async def save_share(tx: AccountTransaction) -> None:
        if await shares.get_share(tx, token) is None:
            shares.save_share(tx, token, share)

    for uid in upstream_share.recipient_uids:  # Before the share, so that nobody can accept it a second time.
        with suppress(AccountClosedError):
            await accounts.run_transaction(_build_owner(uid, upstream_share), save_acceptance)
    await accounts.run_transaction(sender.background_owner, save_share)


def _build_owner(uid: str, upstream_share: UpstreamShare) -> Owner:
    """The fence refuses this owner if the account was wiped after the link was created."""
    created_at = to_timestamp(upstream_share.expires_at - SHARE_TTL)
    return Owner(uid=uid, surface=SURFACE_APP, credential_issued_at=created_at)
