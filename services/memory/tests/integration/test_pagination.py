"""The guarantees of offsets and cursors, and the read cost of a page."""

import random
from datetime import timedelta

import pytest

from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.common.errors import FailedPreconditionError
from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    BASE_TIME,
    NO_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
    merge_rows,
)
from services.memory.tests.inspection import (
    get_error,
    list_contents,
    list_ids,
    list_pages_by_cursor,
)

pytestmark = pytest.mark.settings(**NO_MAINTENANCE)


def build_mixed_account(cipher, count, rng):
    """Return `count` rows of every format that share few timestamps, and the expected ids in list order."""
    documents = {}
    positions = []
    for _ in range(count):
        memory_id = f"{rng.getrandbits(40):x}"
        minute = rng.randrange(12)
        timestamp = BASE_TIME + timedelta(minutes=minute)
        listed_variants = [
            build_historical_row(memory_id, minute=minute),
            build_historical_row(memory_id, cipher.encrypt_text("Sealed"), minute, data_protection_level="enhanced"),
            build_historical_row(memory_id, updated_at=timestamp.replace(tzinfo=None).isoformat()),
            build_historical_row(
                memory_id, updated_at=(timestamp + timedelta(hours=5)).isoformat().replace("+00:00", "+05:00")
            ),
            build_omi_item_row(memory_id, minute=minute),
            build_omi_item_row(memory_id, minute=minute) | build_historical_row(memory_id, minute=rng.randrange(12)),
        ]
        hidden_variants = [
            build_historical_row(memory_id, minute=minute, user_review=False),
            build_historical_row(memory_id, "not ciphertext", minute, data_protection_level="enhanced"),
            build_historical_row(memory_id, minute=minute, tags="odd"),
            build_historical_row(memory_id, updated_at=rng.choice([None, 7, "soon", {"a": 1}])),
            build_historical_row(memory_id, minute=minute) | build_omi_item_row(memory_id, status="tombstoned"),
            build_historical_row(memory_id, minute=minute)
            | {f"users/ana/memory_historical_overrides/{memory_id}": {"status": "tombstoned"}},
        ]
        is_listed = rng.random() < 0.7
        if is_listed:
            positions.append((-minute, memory_id))
        documents |= rng.choice(listed_variants if is_listed else hidden_variants)
    return documents, [memory_id for _, memory_id in sorted(positions)]


@pytest.mark.both_backends
async def test_thousands_of_mixed_rows_page_without_gaps_duplicates_or_short_pages(cluster, ana):
    documents, expected = build_mixed_account(cluster.get_cipher("ana"), 2000, random.Random(1))
    await cluster.seed_documents(documents)
    pages = await list_pages_by_cursor(ana, 170)
    assert [memory_id for page in pages for memory_id in page] == expected
    assert {len(page) for page in pages[:-1]} == {170}
    cluster.services["memory"].purger.evict_from_caches("ana")
    for offset in (700, 0, 1350):
        assert await list_ids(ana, limit=90, offset=offset) == expected[offset : offset + 90]


@pytest.mark.parametrize("seed", range(3))
async def test_a_cursor_returns_each_unchanged_memory_once_under_concurrent_writes(cluster, ana, seed):
    rng = random.Random(seed)
    documents, expected = build_mixed_account(cluster.get_cipher("ana"), 700, rng)
    await cluster.seed_documents(documents)
    changed_ids = set()

    async def mutate_account():
        memory_id = rng.choice([expected_id for expected_id in expected if expected_id not in changed_ids])
        changed_ids.add(memory_id)
        await ana.json(
            *rng.choice([("DELETE", f"/v3/memories/{memory_id}"), ("PATCH", f"/v3/memories/{memory_id}?value=New")])
        )
        await create_memory(ana, f"Fresh {memory_id}")
        await ana.patch(f"/v3/memories/{rng.choice(expected)}/read", json={"is_read": True})  # Materialised in place.
        if rng.random() < 0.3:
            cluster.services["memory"].purger.evict_from_caches("ana")

    pages = await list_pages_by_cursor(ana, 40, mutate_account)
    listed_ids = [memory_id for page in pages for memory_id in page]
    assert len(listed_ids) == len(set(listed_ids))
    assert {len(page) for page in pages[:-1]} == {40}
    assert [memory_id for memory_id in listed_ids if memory_id not in changed_ids] == [
        memory_id for memory_id in expected if memory_id not in changed_ids
    ]


async def test_a_row_materialised_while_a_page_loads_is_listed(cluster, ana):
    await cluster.seed_documents(build_historical_row("a") | build_historical_row("b"))

    async def materialise_row(call):
        if call.name == "documents.query" and call.paths == ["users/ana/memories"]:
            cluster.spy.before.remove(materialise_row)
            await ana.json("PATCH", "/v3/memories/a/read", {"is_read": True})
            await cluster.wait_until_idle()

    cluster.spy.before.append(materialise_row)
    assert await list_ids(ana) == ["a", "b"]


async def test_hidden_and_malformed_rows_leave_no_gap_at_any_offset(cluster, ana):
    await cluster.seed_documents(
        merge_rows(build_historical_row(f"m{index}", minute=-index, user_review=index != 1) for index in range(9))
    )
    await cluster.seed_documents(
        {"users/ana/memories/bad": {"id": "bad", "uid": "ana", "created_at": BASE_TIME, "updated_at": BASE_TIME}}
    )
    assert [await list_ids(ana, limit=4, offset=offset) for offset in (0, 4, 8)] == [
        ["m0", "m2", "m3", "m4"],
        ["m5", "m6", "m7", "m8"],
        [],
    ]


async def test_paging_parameters_are_clamped_or_rejected_as_released(cluster, ana, ben):
    await cluster.seed_documents(build_historical_row("a") | build_historical_row("b"))
    assert await list_ids(ana, limit=0, offset=-3) == ["a"]
    assert await list_ids(ana, limit=9999, offset=4500) == []
    assert await get_error(ana.get("/v3/memories?limit=100&offset=4901")) == (413, "Memory pagination window exceeded")
    cursor = (await ana.get("/v3/memories?limit=1")).headers["X-Omi-Memory-Next-Cursor"]
    for user, query in (
        (ben, f"cursor={cursor}"),
        (ana, f"cursor=x{cursor}"),
        (ana, "cursor=é"),
        (ana, f"cursor={cursor}&offset=1"),
    ):
        assert (await user.get(f"/v3/memories?{query}")).status_code == 400
    for scope, detail in {
        "current": "device_scope=current requires X-App-Platform and X-Device-Id-Hash headers",
        "explicit": "device_scope=explicit requires client_device_id query parameter",
        "odd": "device_scope must be one of: all, current, explicit",
    }.items():
        assert await get_error(ana.get(f"/v3/memories?device_scope={scope}")) == (400, detail)


async def test_filters_and_sorts_apply_before_paging(cluster, ana):
    ciphertext = cluster.get_cipher("ana").encrypt_text("Sealed")
    await cluster.seed_documents(
        build_historical_row("a", "Focused on mail", 5, reviewed=True)
        | build_historical_row("b", ciphertext, 4, data_protection_level="enhanced", created_at=BASE_TIME)
        | build_historical_row("c", minute=3, is_locked=True, category="hobbies")
        | build_historical_row("d", minute=2, manually_added=True, category="manual")
    )

    async def list_joined_ids(**filters):
        request = ListMemoriesRequest(owner=ana.owner, **{"limit": 2} | filters)
        return "".join(
            memory.id for memory in (await cluster.create_stub(MemoryServiceStub).ListMemories(request)).memories
        )

    assert [await list_joined_ids(sort=sort) for sort in ("updated_desc", "created_desc", "manual_first")] == [
        "ab",
        "ac",
        "da",
    ]
    assert (
        await list_joined_ids(include_activity=False)
        == await list_joined_ids(reviewed=False)
        == await list_joined_ids(categories=["work"], offset=1)
        == "bc"
    )
    assert await list_joined_ids(include_sensitive=False, include_locked=False) == "ad"
    assert await list_joined_ids(manually_added=True) == "d"
    assert await list_joined_ids(updated_after=BASE_TIME + timedelta(minutes=5)) == "a"
    assert (
        await list_joined_ids(
            created_after=BASE_TIME + timedelta(minutes=2), created_before=BASE_TIME + timedelta(minutes=3)
        )
        == "cd"
    )
    for invalid_filter in ({"sort": "odd"}, {"categories": ["odd"]}):
        with pytest.raises(FailedPreconditionError, match="Invalid"):
            await list_joined_ids(**invalid_filter)

    await ana.json("PATCH", "/v3/memories/b?value=Edited", {"value": "Edited"})
    await ana.json("DELETE", "/v3/memories/a")
    new_id = (await ana.json("POST", "/v3/memories", {"content": "Keeps bees"}))["id"]
    assert await list_joined_ids(sort="created_desc", limit=9) == f"{new_id}cdb"


async def count_page_reads(cluster, user, limit=100):
    cluster.spy.reads.clear()
    assert len(await list_contents(user, limit=limit)) == limit
    return cluster.spy.reads[user.uid]


@pytest.mark.parametrize("canonical_every", [1, 2, 3, 10, 1000])
async def test_a_page_stays_within_its_read_budget_for_any_mix_of_rows(cluster, ana, canonical_every):
    await cluster.seed_documents(
        merge_rows(build_historical_row(f"h{index}", minute=index // 5) for index in range(500))
    )
    await cluster.seed_documents(
        merge_rows(build_omi_item_row(f"c{index}", minute=index // 5) for index in range(0, 600, canonical_every))
    )
    await ana.json("DELETE", "/v3/memories/h499")
    await cluster.wait_until_idle()
    assert await count_page_reads(cluster, ana) <= 160
    assert await count_page_reads(cluster, ana) <= 3
    await create_memory(ana, "One more")
    assert await count_page_reads(cluster, ana) <= 10
    await ana.json("DELETE", "/v3/memories/h498")
    await cluster.wait_until_idle()
    assert await count_page_reads(cluster, ana) <= 10


async def test_6000_hidden_rows_before_the_listed_ones_are_read_once(cluster, ana):
    await cluster.seed_documents(
        merge_rows(build_historical_row(f"h{index}", minute=index, user_review=index < 10) for index in range(6010))
    )
    assert await count_page_reads(cluster, ana, 10) < 6100
    await create_memory(ana, "One more")
    assert await count_page_reads(cluster, ana, 10) <= 10
