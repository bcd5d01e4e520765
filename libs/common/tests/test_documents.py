"""The conformance suite of the document port."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import pytest

from afterword.common.errors import TooLargeError
from afterword.common.store import (
    DELETE,
    DOCUMENT_ID,
    ContentionError,
    GroupIndex,
    Index,
    Write,
    build_collection_query,
    build_path,
    run_transaction,
)

pytestmark = pytest.mark.both_backends
NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _isolated_index_declarations(monkeypatch):
    monkeypatch.setattr(Index, "declared", set())


async def put_rows(store, **documents):
    await store.commit([Write(f"users/u/rows/{name}", data) for name, data in documents.items()])


async def query_ids(store, query):
    return [row.id for row in await store.query(query)]


async def test_every_value_type_round_trips(store):
    deep = {"leaf": 1}
    for _ in range(25):
        deep = {"down": deep}
    document = {
        "none": None,
        "flag": False,
        "whole": -(2**62),
        "real": 1.5,
        "text": "日本語\0🌱",
        "bytes": b"\0\xff",
        "time": NOON,
        "empty": [{}, ""],
        "list": [],
        "nested": [[1, 2], [NOON]],
        "keys": {"__x__": 1, "": 2, "$packed": 3},
        "deep": deep,
    }
    await put_rows(store, a=document)
    missing, row, duplicate = await store.get_many(["users/u/rows/b", "users/u/rows/a", "users/u/rows/a"])
    assert (missing, row.data, duplicate) == (None, document, row)
    assert abs(row.updated_at - datetime.now(UTC)) < timedelta(minutes=1)


async def test_merge_keeps_other_fields_and_creates_a_missing_document(store):
    await put_rows(store, a={"keep": 1, "drop": 2, "map": {"old": 1}})
    await store.commit(
        [Write(f"users/u/rows/{name}", {"drop": DELETE, "map": {"a.b": 2}}, merge=True) for name in "ab"]
    )
    rows = await store.get_many(["users/u/rows/a", "users/u/rows/b"])
    assert [row.data for row in rows] == [{"keep": 1, "map": {"a.b": 2}}, {"map": {"a.b": 2}}]


@pytest.mark.parametrize("is_written", [True, False])
async def test_commit_with_a_failed_precondition_writes_nothing(store, is_written):
    await put_rows(store, a={"n": 1})
    stale = (await store.get("users/u/rows/a")).version
    await put_rows(store, a={"n": 2})
    current = (await store.get("users/u/rows/a")).version

    def commit_expecting(name, version):
        writes = [Write("users/u/rows/new", {}), *[Write(f"users/u/rows/{name}", {"n": 3})] * is_written]
        return store.commit(writes, {f"users/u/rows/{name}": version})

    for name, version in (("a", stale), ("a", None), ("absent", current)):
        with pytest.raises(ContentionError):
            await commit_expecting(name, version)
    assert await query_ids(store, build_collection_query("users/u", "rows")) == ["a"]
    await commit_expecting("a", current)
    await commit_expecting("absent", None)
    assert await query_ids(store, build_collection_query("users/u", "rows")) == ["a", *["absent"] * is_written, "new"]


async def test_concurrent_transactions_lose_no_update(store):
    async def increment_counter(tx):
        row = await tx.get("counters/c")
        tx.put("counters/c", {"n": (row.data["n"] if row else 0) + 1})

    await asyncio.gather(*(run_transaction(store, increment_counter) for _ in range(24)))
    assert (await store.get("counters/c")).data == {"n": 24}


async def test_values_sort_by_type_and_rows_without_the_order_field_are_excluded(store):
    values = [None, False, True, -2.5, -1, 0, 3, 10.5, NOON - timedelta(days=40000), NOON, "", "2020", "z", "é"]
    await put_rows(store, missing={}, **{f"r{99 - number}": {"at": value} for number, value in enumerate(values)})
    index = Index("rows", order=("at",))
    assert [row.data["at"] for row in await store.query(index.build_query("users/u"))] == values
    assert [row.data["at"] for row in await store.query(index.build_query("users/u", low=NOON))] == [NOON]
    assert [row.data["at"] for row in await store.query(index.build_query("users/u", high="2020"))] == ["", "2020"]
    assert await store.count(index.build_query("users/u", low=-1, high=3)) == 3


@pytest.mark.parametrize("order", [("-a",), ("-a", DOCUMENT_ID), ("a", "-b"), ("-a", "b", f"-{DOCUMENT_ID}")])
async def test_pagination_neither_skips_nor_repeats_tied_rows(store, order):
    rng = random.Random(1)
    rows = {
        f"r{number}": {"a": rng.randrange(3), "b": rng.randrange(3), "on": rng.random() < 0.8} for number in range(60)
    }
    await put_rows(store, **rows)
    index = Index("rows", equal=("on",), order=order)
    expected = [name for name, row in rows.items() if row["on"]]
    for field, descending in reversed(index.sort_fields):
        expected.sort(key=lambda name, field=field: rows[name].get(field, name), reverse=descending)
    pages = [page async for page in store.iterate_pages(index.build_query("users/u", True, fields=()), size=7)]
    assert [row.id for page in pages for row in page] == expected
    assert "on" not in pages[0][0].data
    await put_rows(store, unsorted={"on": True})
    unfiltered = [
        row async for page in store.iterate_pages(Index("rows", order=order).build_query("users/u"), 25) for row in page
    ]
    assert [row.id for row in unfiltered if row.data["on"]] == expected


async def test_equality_and_contains_filters_select_matching_rows(store):
    await put_rows(store, a={"tags": ["x", "y"], "to": None}, b={"tags": ["y"], "to": "x"}, c={"tags": "x"})
    await store.commit([Write("users/other/rows/d", {"tags": ["x"], "to": None})])
    tagged = Index("rows", contains="tags")
    assert await query_ids(store, tagged.build_query("users/u", contains="y")) == ["a", "b"]
    assert await query_ids(store, Index("rows", equal=("to",)).build_query("users/u", None)) == ["a"]
    await put_rows(store, a={"tags": []}, b={"tags": ["x"]})
    assert await query_ids(store, tagged.build_query("users/u", contains="x")) == ["b"]
    assert await query_ids(store, build_collection_query("users/u", "rows", low="b", after=("b",))) == ["c"]


async def test_list_descendants_includes_orphans_and_excludes_siblings(store):
    descendant_paths = ["users/u/rows/a", "users/u/rows/gone/photos/p"]
    await store.commit(
        [Write(path, {}) for path in [*descendant_paths, "users/u/rows2/a", "users/u", "users/u2/rows/a"]]
    )
    assert sorted(await store.list_descendants("users/u/rows", 10)) == descendant_paths
    assert sorted(await store.list_descendants("users/u", 10)) == [*descendant_paths, "users/u/rows2/a"]
    assert len(await store.list_descendants("users/u", 2)) == 2


async def test_escaped_id_stays_in_one_path_segment(store):
    unsafe_ids = ["..", ".", "", "a/b", "../ben/rows/x", "__x__", "a\nb", "x" * 2000, "é%", build_path("a/b")]
    await store.commit([Write(build_path("users", "u", "rows", row_id), {"id": row_id}) for row_id in unsafe_ids])
    assert {row.data["id"] for row in await store.query(build_collection_query("users/u", "rows"))} == set(unsafe_ids)


async def test_oversized_document_fails_its_whole_commit(store):
    with pytest.raises(TooLargeError):
        await put_rows(store, small={}, large={"bytes": bytes(2**20)})
    assert await store.count(build_collection_query("users/u", "rows")) == 0


async def test_among_filter_matches_field_values_or_document_ids(store):
    await put_rows(store, a={"key": "x"}, b={"key": "y"}, c={"key": "x"}, d={"key": 1}, e={})
    by_key = Index("rows", among="key")
    by_id = Index("rows", among=DOCUMENT_ID)
    assert await query_ids(store, by_key.build_query("users/u", among=["x", "1", "none"])) == ["a", "c"]
    assert await query_ids(store, by_id.build_query("users/u", among=["e", "b", *map(str, range(28))], fields=())) == [
        "b",
        "e",
    ]
    pages = [
        [row.id for row in page]
        async for page in store.iterate_pages(by_key.build_query("users/u", among=["y", "x"]), 2)
    ]
    assert pages == [["a", "b"], ["c"]]


async def test_a_collection_group_is_paged_across_parents(store):
    group = ["users/a/heads/memory", "users/a/heads/tasks", "users/b/heads/tasks"]
    others = ["users/a/heads/tasks/change_pages/0", "users/a/rows/heads"]
    await store.commit([Write(path, {}) for path in group + others])
    assert await store.list_group_paths("heads", "", 1) == group[:1]
    assert await store.list_group_paths("heads", group[0], 5) == group[1:]


async def test_a_group_index_ranges_and_pages_across_parents(store):
    times = {"users/b/rows/1": 0, "users/a/rows/2": 1, "users/b/rows/2": 1, "users/c/rows/0": 2, "users/a/rows/3": 3}
    documents = {path: {"at": NOON + timedelta(seconds=seconds)} for path, seconds in times.items()}
    documents |= {"users/a/rows/text": {"at": "noon"}, "users/a/others/1": {"at": NOON}}
    await store.commit([Write(path, data) for path, data in documents.items()])

    async def list_paths(query):
        return [row.path async for page in store.iterate_pages(query, 2) for row in page]

    by_time = GroupIndex("rows", order=("at",)).build_query("", low=NOON, high=NOON + timedelta(seconds=2), fields=())
    assert await list_paths(by_time) == list(times)[:4]
    assert await list_paths(GroupIndex("rows").build_query("")) == sorted([*times, "users/a/rows/text"])
