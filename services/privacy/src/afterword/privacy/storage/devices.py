"""Push tokens, one for each device, in Omi's `fcm_tokens`.

A device keeps its token when another user signs in on it. `push_token_holders` records the account that saved each
token last, and only that account's pushes are sent to the token.
"""

from dataclasses import dataclass
from operator import attrgetter

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Index, Row, build_collection_query
from afterword.privacy.domain.keys import hash_secret

COLLECTION = "fcm_tokens"
TOKEN_HOLDERS = Index("push_token_holders", equal=("uid",))
MAX_DEVICES = 100


@dataclass(frozen=True)
class Device:
    id: str
    token: str


async def save_device(tx: AccountTransaction, device: Device, time_zone: str) -> None:
    """Also deletes any other device with the same token, such as one that an older app build registered.

    Beyond `MAX_DEVICES`, the least recently saved devices are deleted.
    """
    path = tx.build_path(COLLECTION, device.id)
    device_count = 1
    for row in sorted(await _list_token_rows(tx), key=attrgetter("version"), reverse=True):
        is_replaced = row.path == path or row.data["token"] == device.token
        if is_replaced or device_count == MAX_DEVICES:
            await _delete_token_row(tx, row)
        else:
            device_count += 1
    tx.put(path, {"token": device.token, "time_zone": time_zone, "created_at": tx.now})
    tx.put(_build_holder_path(device.token), {"uid": tx.uid})


async def list_reachable_devices(account: Account) -> list[Device]:
    """Excludes a device whose token another account has saved since."""
    rows = await _list_token_rows(account)
    holders = await account.get_many([_build_holder_path(row.data["token"]) for row in rows])
    return [
        Device(row.id.lower(), row.data["token"])
        for row, holder in zip(rows, holders, strict=True)
        if holder is None or holder.data["uid"] == account.uid
    ]


async def delete_tokens(tx: AccountTransaction, tokens: set[str]) -> None:
    """Matches by token rather than by device id, because the device may have registered a new token since."""
    for row in await _list_token_rows(tx):
        if row.data["token"] in tokens:
            await _delete_token_row(tx, row)


async def _list_token_rows(account: Account) -> list[Row]:
    rows = await account.scan(build_collection_query(account.root, COLLECTION))
    return [row for row in rows if isinstance(row.data.get("token"), str) and row.data["token"]]


async def _delete_token_row(tx: AccountTransaction, row: Row) -> None:
    tx.delete(row.path)
    holder = await tx.get(_build_holder_path(row.data["token"]))
    if holder and holder.data["uid"] == tx.uid:
        tx.delete(holder.path)


def _build_holder_path(token: str) -> str:
    return f"{TOKEN_HOLDERS.collection}/{hash_secret(token)}"
