"""Reads the share links in Omi's Redis. It sends only read commands."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import batched
from typing import Annotated

import msgspec
from redis import Redis, RedisError, ResponseError

from afterword.cli.admin.cutover.report import CutoverReport
from afterword.common.errors import StartupError
from afterword.tasks.app.share_import import UpstreamShare
from afterword.tasks.storage.shares import SHARE_TTL

OWNER_KEY_PREFIX = "memories-visibility:"
TASK_SHARE_KEY_PREFIX = "task_share:"
ACCEPTED_KEY_SUFFIX = ":accepted"
SCAN_BATCH_SIZE = 1000
TIMEOUT_SECONDS = 30
MAX_SHARED_TASKS = 500
MAX_ID_LENGTH = 1500
_NO_EXPIRY = -1

type _Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class _StoredTaskShare(msgspec.Struct):
    uid: _Id
    task_ids: Annotated[list[_Id], msgspec.Meta(min_length=1, max_length=MAX_SHARED_TASKS)]


@dataclass
class RedisShares:
    conversation_owners: dict[str, str] = field(default_factory=dict)
    """The uid for each shared conversation's id."""
    task_shares: list[UpstreamShare] = field(default_factory=list)


def read_shares(url: str, now: datetime, report: CutoverReport) -> RedisShares:
    """Malformed entries are added to `report`. Raises StartupError, whose message omits `url` and its password."""
    try:
        client = Redis.from_url(
            url,
            decode_responses=True,
            encoding_errors="replace",
            protocol=2,  # Servers before Redis 6 support no other.
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
        )
    except ValueError:
        raise StartupError("--redis-url must be a redis://, rediss:// or unix:// URL") from None
    try:
        with client:
            return RedisShares(_read_conversation_owners(client), _read_task_shares(client, now, report))
    except RedisError as error:
        raise StartupError(f"Cannot read Omi's Redis ({type(error).__name__}). Nothing was written.") from None


def _list_keys(client: Redis, prefix: str) -> list[str]:
    """SCAN may return a key twice."""
    return sorted(set(client.scan_iter(match=f"{prefix}*", count=SCAN_BATCH_SIZE)))


def _read_conversation_owners(client: Redis) -> dict[str, str]:
    owners: dict[str, str] = {}
    for keys in batched(_list_keys(client, OWNER_KEY_PREFIX), SCAN_BATCH_SIZE):
        uids = client.mget(keys)
        owners |= {key.removeprefix(OWNER_KEY_PREFIX): str(uid) for key, uid in zip(keys, uids, strict=True) if uid}
    return owners


def _read_task_shares(client: Redis, now: datetime, report: CutoverReport) -> list[UpstreamShare]:
    task_shares = []
    for key in _list_keys(client, TASK_SHARE_KEY_PREFIX):
        if key.endswith(ACCEPTED_KEY_SUFFIX):
            continue
        token = key.removeprefix(TASK_SHARE_KEY_PREFIX)
        pipeline = client.pipeline(transaction=False)
        pipeline.pttl(key)
        pipeline.smembers(key + ACCEPTED_KEY_SUFFIX)
        pipeline.get(key)
        try:
            ttl_milliseconds, recipient_uids, value = pipeline.execute()
            if value is None:  # It expired after the scan.
                continue
            stored = msgspec.json.decode(value, type=_StoredTaskShare)
        except ResponseError, msgspec.DecodeError:
            report.skip_task_share(token, f"the value is not JSON with a uid and 1 to {MAX_SHARED_TASKS} task_ids")
            continue
        ttl = SHARE_TTL if ttl_milliseconds == _NO_EXPIRY else min(SHARE_TTL, timedelta(milliseconds=ttl_milliseconds))
        task_ids = list(dict.fromkeys(stored.task_ids))
        task_shares.append(UpstreamShare(token, stored.uid, task_ids, now + ttl, sorted(filter(None, recipient_uids))))
    return task_shares
