"""The fence, the head, and the caches that are validated against it."""

import asyncio
from datetime import timedelta

import pytest

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.fence import build_background_owner
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.common.store import Write, build_collection_query

pytestmark = pytest.mark.both_backends


def write_rows(service, owner, **rows):
    async def put_rows(tx):
        for name, value in rows.items():
            tx.put(tx.build_path("rows", name), {"value": value})

    return service.accounts.run_transaction(owner, put_rows)


def set_fence(store, **marker):
    return store.commit([Write("account_deletions/ana", marker)])


def create_rows_cache(service, loaded_sequences, max_bytes=10_000):
    """A cache of each row's value by id, at one byte a row. Each full load is appended to `loaded_sequences`."""

    class RowsView(dict):
        @classmethod
        async def load(cls, account):
            loaded_sequences.append(account.head.sequence)
            rows = await account.scan(build_collection_query(account.root, "rows"))
            return cls({row.id: row.data["value"] for row in rows})

        async def apply_changes(self, account, changes):
            rows = await account.get_many([account.build_path("rows", name) for name in changes["rows"]])
            self.update({row.id: row.data["value"] for row in rows})

        def estimate_size(self):
            return len(self)

    return service.create_cache(RowsView.load, max_bytes)


@pytest.mark.parametrize("status", ["pending", "running", "failed", "retrying", "deleting_auth", "completed"])
async def test_deletion_marker_rejects_reads_and_writes(factory, store, owner, status):
    service = factory.create_service()
    await set_fence(store, wipe_status=status)
    for operation in (service.accounts.open_account(owner), write_rows(service, owner, a=1)):
        with pytest.raises(AccountClosedError) as raised:
            await operation
        assert raised.value.detail == {"code": "account_deletion_in_progress", "status": status, "retryable": False}


@pytest.mark.parametrize("status", ["cancelled", "billing_failed"])
async def test_cancelled_deletion_admits_the_owner(factory, store, owner, status):
    await set_fence(store, wipe_status=status)
    assert (await factory.create_service().accounts.open_account(owner)).generation == 0


async def test_wiped_account_admits_only_later_credentials_and_current_generation(factory, store, owner):
    accounts = factory.create_service().accounts
    await set_fence(store, wipe_status="completed", generation=3, wiped_at=factory.get_time())
    for stale_owner in (owner, build_background_owner("ana", 0)):
        with pytest.raises(AccountClosedError):
            await accounts.open_account(stale_owner)
    owner.credential_issued_at.FromDatetime(factory.get_time() + timedelta(seconds=1))
    for current_owner in (owner, build_background_owner("ana", 3)):
        assert (await accounts.open_account(current_owner)).generation == 3


async def test_write_concurrent_with_fence_closing_is_not_committed(factory, store, owner):
    async def put_rows(tx):
        tx.put(tx.build_path("rows", "a"), {})
        await set_fence(store, wipe_status="pending")

    with pytest.raises(AccountClosedError):
        await factory.create_service().accounts.run_transaction(owner, put_rows)
    assert await store.list_descendants("users/ana", 10) == []


async def test_query_based_transactions_on_two_replicas_are_serialized(factory, store, owner):
    async def add_next_row(tx):
        tx.put(tx.build_path("rows", str(await tx.count(build_collection_query(tx.root, "rows")))), {})

    replicas = [factory.create_service(), factory.create_service()]
    await asyncio.gather(*(replica.accounts.run_transaction(owner, add_next_row) for replica in replicas * 8))
    assert await store.count(build_collection_query("users/ana", "rows")) == 16


async def test_cache_applies_another_replicas_writes_without_reloading(factory, owner):
    reader = factory.create_service()
    writer = factory.create_service()
    loaded_sequences = []
    expected = {}
    cache = create_rows_cache(reader, loaded_sequences)
    for step in range(12):
        assert await cache.get(await reader.accounts.open_account(owner)) == expected
        for commit in range(step % 4):
            rows = {f"r{(step * 31 + commit * 7 + index) % 90}": step for index in range(1 + step * 7)}
            await write_rows(writer, owner, **rows)
            expected |= rows
    assert loaded_sequences == [0]


async def test_oversized_view_is_loaded_once_and_evicts_no_other_account(factory):
    service = factory.create_service()
    loaded_sequences = []
    cache = create_rows_cache(service, loaded_sequences, max_bytes=2)
    small, large, larger = (Owner(uid=uid) for uid in "abc")

    async def get_row_and_load_counts(owner):
        return len(await cache.get(await service.accounts.open_account(owner))), len(loaded_sequences)

    for owner, row_count in ((small, 1), (large, 3), (larger, 4)):
        await write_rows(service, owner, **{f"r{index}": index for index in range(row_count)})
    counts = [await get_row_and_load_counts(owner) for owner in (small, large, small, large)]
    assert counts == [(1, 1), (3, 2), (1, 2), (3, 2)]
    counts = [await get_row_and_load_counts(owner) for owner in (larger, large)]
    assert counts == [(4, 3), (3, 4)]  # Only one oversized view is kept.
    cache.evict_account(large.uid)
    assert await get_row_and_load_counts(large) == (3, 5)


async def test_cache_reloads_after_an_unlisted_commit_or_a_failed_update(factory, owner):
    service = factory.create_service()
    loaded_sequences = []
    cache = create_rows_cache(service, loaded_sequences)
    await cache.get(await service.accounts.open_account(owner))
    await write_rows(service, owner, **{f"r{index}": index for index in range(2001)})
    assert len(await cache.get(await service.accounts.open_account(owner))) == 2001
    await write_rows(service, owner, r0="new")
    factory.spy.inject_failure("documents.get_many", "/rows/", times=1)
    with pytest.raises(UnavailableError):
        await cache.get(await service.accounts.open_account(owner))
    assert (await cache.get(await service.accounts.open_account(owner)))["r0"] == "new"


async def test_nested_account_transaction_raises_and_commits_nothing(factory, store, owner):
    service = factory.create_service()

    async def nest_transaction(tx):
        tx.put(tx.build_path("rows", "outer"), {})
        await write_rows(service, owner, inner=1)

    with pytest.raises(RuntimeError, match="inside another account transaction"):
        await service.accounts.run_transaction(owner, nest_transaction)
    assert await store.list_descendants("users/ana", 10) == []
    await write_rows(service, owner, later=1)
    assert await store.list_descendants("users/ana/rows", 10) == ["users/ana/rows/later"]


async def test_cache_is_readable_in_a_transaction_only_before_its_first_write(factory, owner):
    service = factory.create_service()
    cache = create_rows_cache(service, [])
    await write_rows(service, owner, committed=1)

    async def read_cache_around_write(tx):
        assert await cache.get(tx) == {"committed": 1}
        tx.put(tx.build_path("rows", "uncommitted"), {"value": 2})
        await cache.get(tx)

    with pytest.raises(RuntimeError, match="before the transaction's first write"):
        await service.accounts.run_transaction(owner, read_cache_around_write)
    assert await cache.get(await service.accounts.open_account(owner)) == {"committed": 1}
