"""The conformance suites of the blob and event ports."""

import pytest

from afterword.common.blobs import BlobInfo, BlobNotFoundError
from afterword.common.events import Topic
from tests.harness.clients import wait_until

pytestmark = pytest.mark.both_backends
TOPIC = Topic("afterword.something-happened", ("memory", "tasks"))


async def test_get_returns_the_whole_blob_or_a_byte_range(backend):
    blobs = backend.blobs
    await blobs.put("a/b.bin", b"old")
    await blobs.put("a/b.bin", b"0123456789")
    assert [await blobs.get("a/b.bin", *byte_range) for byte_range in [(), (2, 5), (8,), (0, 1)]] == [
        b"0123456789",
        b"234",
        b"89",
        b"0",
    ]
    assert (await blobs.stat("a/b.bin"), await blobs.stat("a/c.bin")) == (BlobInfo("a/b.bin", 10), None)


async def test_copy_remains_after_its_source_is_deleted(backend):
    blobs = backend.blobs
    await blobs.put("a/1", b"one")
    await blobs.put("a/2", b"two")
    await blobs.copy("a/1", "b/1")
    assert await blobs.get_checksum("a/1") == await blobs.get_checksum("b/1") != await blobs.get_checksum("a/2")
    await blobs.delete(["a/1", "a/never"])
    assert await blobs.get("b/1") == b"one"
    for operation in (blobs.get, blobs.get_checksum, lambda name: blobs.copy(name, "c/1")):
        with pytest.raises(BlobNotFoundError):
            await operation("a/1")


async def test_list_returns_only_blobs_under_the_prefix(backend):
    matching_names = ["u/ana/1.000.bin", "u/ana/deep/É x+", "u/ana/" + "Z" * 128]
    for name in [*matching_names, "u/Ana/1", "u/anabel/1"]:
        await backend.blobs.put(name, b"x")
    assert [blob.name for blob in await backend.blobs.list("u/ana/")] == sorted(matching_names)
    assert len(await backend.blobs.list("u/ana/", 2)) == 2
    assert await backend.blobs.list("u/nobody/") == []


async def pull_deliveries(bus, subscriber, expected_count):
    deliveries = []

    async def has_received_all():
        deliveries.extend(await bus.pull(TOPIC, subscriber, 10))
        return len(deliveries) >= expected_count

    await wait_until(has_received_all)
    return deliveries


async def test_event_is_redelivered_to_each_subscriber_until_acknowledged(backend):
    bus = backend.events
    await bus.publish(TOPIC, [b"one", b"two"])
    for subscriber in TOPIC.subscribers:
        deliveries = {delivery.payload: delivery for delivery in await pull_deliveries(bus, subscriber, 2)}
        assert set(deliveries) == {b"one", b"two"}
        await bus.acknowledge(TOPIC, subscriber, deliveries[b"one"])
    assert [delivery.payload for delivery in await pull_deliveries(bus, "tasks", 1)] == [b"two"]
