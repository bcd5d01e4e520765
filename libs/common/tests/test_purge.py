"""Deleting within the commit size limit, and from every bucket."""

from functools import partial

import pytest

from afterword.common.errors import TooLargeError
from afterword.common.store import Unindexed, Write, build_collection_query
from afterword.common.store.batching import commit_in_batches, delete_in_transactions

PHOTOS = [f"users/ana/conversations/c/photos/{number}" for number in range(40)]
SEPARATE_BUCKETS = ("RECORDINGS", "SPEECH_PROFILES", "SYNCING", "CANONICAL_AUDIO", "DERIVED_AUDIO", "CHAT_FILES")


async def store_photos(store):
    for path in PHOTOS:
        await store.commit([Write(path, {"base64": "x" * 300_000})])


async def begin_purge(factory, uid="ana"):
    await factory.backend.documents.commit([Write(f"account_deletions/{uid}", {"wipe_status": "running"})])
    return await factory.create_service().purger.begin_pass(uid)


async def test_sqlite_counts_deleted_documents_toward_the_commit_limit(store):
    await store_photos(store)
    with pytest.raises(TooLargeError):
        await store.commit([Write(path, None) for path in PHOTOS])
    assert len(await store.list_descendants("users/ana", 100)) == 40


async def test_sqlite_counts_deleted_index_entries_unless_the_field_is_exempt(store, monkeypatch):
    monkeypatch.setattr(Unindexed, "declared", set())
    paths = [f"users/ana/rows/{number}" for number in range(30)]
    await store.commit([Write(path, {"numbers": list(range(5000))}) for path in paths])
    with pytest.raises(TooLargeError):
        await store.commit([Write(path, None) for path in paths])
    Unindexed("rows", "numbers")
    await store.commit([Write(path, None) for path in paths])
    assert await store.count(build_collection_query("users/ana", "rows")) == 0


async def test_a_purge_deletes_more_than_one_commit_holds(factory, store):
    await store_photos(store)
    purge = await begin_purge(factory)
    await purge.delete_collections(["conversations"])
    assert (await store.list_descendants("users/ana", 100), purge.removed) == ([], {"photos": 40})


async def test_account_transactions_delete_more_than_one_commit_holds(factory, store, owner):
    await store_photos(store)
    await delete_in_transactions(partial(factory.create_service().accounts.run_transaction, owner), PHOTOS)
    assert await store.list_descendants("users/ana/conversations", 100) == []


async def test_a_single_item_over_the_limit_raises_after_the_earlier_items_are_committed(store):
    writes = [Write("rows/a", {}), Write("rows/b", {"bytes": bytes(2**20)}), Write("rows/c", {})]
    with pytest.raises(TooLargeError):
        await commit_in_batches(writes, store.commit)
    assert await store.list_descendants("rows", 10) == ["rows/a"]


@pytest.mark.settings(AFTERWORD_EXTRA_BLOB_PREFIXES="v1/clips,notes")
@pytest.mark.parametrize("uid", ["ana", "chunks", "v1"])
async def test_a_purge_empties_every_account_prefix_and_no_other(factory, uid):
    blobs = factory.backend.blobs
    prefixes = ("chunks", "raw-live", "raw-sync", "raw-mobile-batch", "diagnostics", "syncing", "v1/clips")
    deleted = [f"{uid}/c.wav", *(f"{prefix}/{uid}/c/1.bin" for prefix in prefixes)]
    kept = ["chunks/ben/c/1.bin", "v1/clips/ben/1.bin", f"{uid}2/c.wav"]
    for name in deleted + kept:
        await blobs.put(name, b"x")
    purge = await begin_purge(factory, uid)
    await purge.delete_account_blobs()
    assert [name for name in deleted + kept if await blobs.stat(name)] == kept
    assert purge.removed == {"blobs": len(deleted)}


class TestSeparateBuckets:
    pytestmark = pytest.mark.emulators

    @pytest.fixture
    def settings(self, settings):
        default = settings["AFTERWORD_BUCKET"]
        return settings | {f"AFTERWORD_{name}_BUCKET": f"{default}-{name.lower()}" for name in SEPARATE_BUCKETS}

    async def test_a_purge_empties_every_bucket(self, factory):
        buckets = factory.backend.blobs.get_buckets()
        assert len(buckets) == 7
        for bucket in buckets:
            await bucket.put("ana/people/p/1.wav", b"x")
            await bucket.put("ben/c.wav", b"x")
        await (await begin_purge(factory)).delete_account_blobs()
        assert [(await bucket.list("ana/"), len(await bucket.list("ben/"))) for bucket in buckets] == [([], 1)] * 7

    async def test_a_recording_is_read_from_its_own_bucket_or_the_default_and_deleted_from_both(self, backend):
        blobs = backend.blobs
        default, recordings, speech_profiles, *_ = blobs.get_buckets()
        await recordings.put("ana/a.wav", b"a")
        await default.put("ana/b.wav", b"b")
        await speech_profiles.put("ana/speech_profile.wav", b"voice")
        await blobs.put("ana/c.wav", b"c")
        names = [blob.name for blob in await blobs.list("ana/")]
        assert [await blobs.get(name) for name in names] == [b"a", b"b", b"c"]
        assert await recordings.get("ana/c.wav") == b"c"
        await blobs.delete([*names, "ana/speech_profile.wav"])
        assert await blobs.list("ana/") == []
        assert await speech_profiles.get("ana/speech_profile.wav") == b"voice"
