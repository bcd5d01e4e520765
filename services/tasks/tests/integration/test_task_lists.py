"""Order, filters and read cost of task lists."""

import random

import pytest

from services.tasks.tests.factories import (
    EVIDENCE,
    TASKS_URL,
    build_iso_time,
    build_legacy_row,
    build_time,
    create_task,
    list_descriptions,
    list_tasks,
    read_rows,
    request_error,
    seed_rows,
)


def build_random_rows(count):
    rng = random.Random(5)
    rows = {}
    for number in range(count):
        row = build_legacy_row(f"Task {number}", rng.randrange(count) / 100, completed=rng.random() > 0.2)
        rows[f"{rng.getrandbits(64):x}"] = row | rng.choice(
            [{}, {"due_at": None}, {"due_at": build_time(rng.randrange(60))}]
        )
    return rows


def sort_row_ids(rows):
    def build_sort_key(task_id):
        row = rows[task_id]
        return (
            row["completed"],
            not row.get("due_at"),
            row.get("due_at") or build_time(0),
            build_time(0) - row["created_at"],
            task_id,
        )

    return sorted(rows, key=build_sort_key)


async def list_all_ids(user, limit, **params):
    ids = []
    has_more = True
    while has_more:
        page = await user.json("GET", TASKS_URL, params={"limit": limit, "offset": len(ids)} | params)
        ids += [task["id"] for task in page["action_items"]]
        has_more = page["has_more"]
        assert len(page["action_items"]) == limit or not has_more
    return ids


@pytest.mark.both_backends
async def test_open_tasks_sort_before_any_number_of_completed_tasks(cluster, ana):
    rows = {f"a{number}": build_legacy_row("Done", number, completed=True) for number in range(150)}
    await seed_rows(
        cluster,
        "action_items",
        rows | {"z1": build_legacy_row("Undated"), "z2": build_legacy_row("Dated", due_at=build_time(900))},
    )
    assert (await list_descriptions(ana, limit=100))[:3] == ["Dated", "Undated", "Done"]


@pytest.mark.parametrize("count", [3000, pytest.param(20_000, marks=pytest.mark.scale)])
async def test_large_account_paginates_in_order_and_is_read_once(cluster, ana, count):
    rows = build_random_rows(count)
    await seed_rows(cluster, "action_items", rows)
    assert await list_all_ids(ana, 500) == sort_row_ids(rows)

    async def count_list_reads(**params):
        cluster.spy.reads.clear()
        assert len(await list_tasks(ana, **params)) == params["limit"]
        return cluster.spy.reads["ana"]

    assert await count_list_reads(limit=50) == await count_list_reads(limit=10, offset=count - 10) == 2
    assert await count_list_reads(limit=10, completed=True, start_date=build_iso_time(1)) == 2
    cluster.spy.reads.clear()
    task = await create_task(ana, "Urgent", due_at=build_iso_time(-1))
    await cluster.wait_until_idle()
    assert cluster.spy.reads["ana"] < 30
    assert await count_list_reads(limit=50) == 3
    assert (await list_tasks(ana, limit=1)) == [task]


async def test_filters_apply_before_pagination_with_inclusive_bounds(cluster, ana):
    rows = {
        f"t{day}": build_legacy_row(f"Day {day}", day, completed=day == 2, conversation_id="c1" if day < 3 else None)
        | ({"due_at": build_time(day + 10)} if day % 2 == 0 else {})
        for day in range(6)
    }
    await seed_rows(
        cluster, "action_items", rows | {"gone": build_legacy_row("Gone", 1, deleted=True, conversation_id="c1")}
    )
    assert await list_all_ids(ana, 2, start_date=build_iso_time(1), end_date="2025-03-05T00:00:00") == [
        "t4",
        "t3",
        "t1",
        "t2",
    ]
    assert await list_all_ids(ana, 1, due_end_date=build_iso_time(12), start_date=build_iso_time(5)) == ["t0", "t2"]
    assert await list_all_ids(ana, 1, conversation_id="c1", completed=False) == ["t0", "t1"]
    for start, end in (("start_date", "end_date"), ("due_start_date", "due_end_date")):
        inverted = await request_error(ana, "GET", TASKS_URL, params={start: build_iso_time(2), end: build_iso_time(1)})
        assert inverted == (400, f"{start} must be earlier than or equal to {end}")


@pytest.mark.both_backends
async def test_every_legacy_row_shape_is_read_in_place_and_keeps_its_extra_fields(cluster, ana):
    rows = {
        "bare": {"description": "Bare"},
        "desktop": build_legacy_row(priority="urgent", metadata="{}", category="work", goal_id="", due_confidence=7),
        "capitalized": build_legacy_row(
            priority="High", completed=None, status="completed", provenance=[{"kind": "conversation"}, EVIDENCE]
        ),
        "reopened": build_legacy_row(
            status="completed", created_at="2025-03-02T00:00:00", due_at="soon", sort_order=None
        ),
        "soft": build_legacy_row(deleted=True, status="superseded", superseded_by="bare"),
        "no_description": {"completed": False},
        "bad id": build_legacy_row(),
    }
    await seed_rows(cluster, "action_items", rows)
    tasks = {task["id"]: task for task in await list_tasks(ana)}
    assert list(tasks) == ["reopened", "desktop", "bare", "capitalized"]
    assert [tasks["bare"][name] for name in ("status", "owner", "source", "task_id")] == [
        "active",
        "unknown",
        "legacy",
        "bare",
    ]
    assert [tasks["desktop"][name] for name in ("priority", "goal_id", "due_confidence")] == [None] * 3
    assert tasks["capitalized"]["priority"] == "high"
    assert len(tasks["capitalized"]["provenance"]) == 1
    assert tasks["reopened"]["status"] == "active"
    assert tasks["reopened"]["created_at"] == build_iso_time(1)
    assert (await ana.json("GET", f"{TASKS_URL}/soft"))["status"] == "superseded"
    assert sorted((await ana.json("GET", f"{TASKS_URL}/ids"))["ids"]) == sorted(rows)
    assert await read_rows(cluster, "action_items") == rows

    await ana.json("PATCH", f"{TASKS_URL}/desktop", {"completed": True})
    assert (await read_rows(cluster, "action_items"))["desktop"].items() >= {
        "priority": "urgent",
        "category": "work",
    }.items()
