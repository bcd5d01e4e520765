"""Omi's stored rows, which are read in place and changed only through their canonical successors."""

from datetime import datetime

import pytest

from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    NO_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
)
from services.memory.tests.inspection import (
    dump_decrypted_account,
    get_error,
    get_graph_labels,
    list_contents,
    list_field,
    list_ids,
    read_collection,
    search_contents,
)
from tests.contract.fixture_loader import load_fixture

FIXTURE = load_fixture("historical_memories")
UID = FIXTURE["uid"]
CASES = {case["name"]: case for case in FIXTURE["cases"]}
EXPECTED_ORDER = [CASES[name]["document_id"] for name in FIXTURE["list_order"]]
pytestmark = pytest.mark.settings(ENCRYPTION_SECRET=FIXTURE["encryption_secret"], **NO_MAINTENANCE)


def decode_timestamps(value):
    if isinstance(value, dict):
        return (
            datetime.fromisoformat(value["$timestamp"])
            if "$timestamp" in value
            else {name: decode_timestamps(element) for name, element in value.items()}
        )
    return list(map(decode_timestamps, value)) if isinstance(value, list) else value


def normalize_timestamps(value):
    """UTC may be written as `Z` or as an offset."""
    if isinstance(value, dict):
        return {name: normalize_timestamps(element) for name, element in value.items()}
    if isinstance(value, list):
        return list(map(normalize_timestamps, value))
    return value.replace("+00:00", "Z") if isinstance(value, str) else value


@pytest.fixture
async def fixture_user(cluster):
    await cluster.seed_documents(
        {f"users/{UID}/memories/{case['document_id']}": decode_timestamps(case["stored"]) for case in CASES.values()}
    )
    return cluster.sign_in(UID)


def build_expected_list():
    return normalize_timestamps([CASES[name]["expected"]["memory"] for name in FIXTURE["list_order"]])


@pytest.mark.both_backends
async def test_every_layout_is_listed_as_in_the_fixture_and_reads_commit_nothing(cluster, fixture_user):
    commits = []
    cluster.spy.before.append(lambda call: call.name == "documents.commit" and commits.append(call))
    assert normalize_timestamps(await fixture_user.json("GET", "/v3/memories")) == build_expected_list()
    for device in ("macos_0a1b2c3d", "ios_99aabbcc", "web_00000000"):
        devices = {case["document_id"]: case["expected"]["visible_on_devices"] for case in CASES.values()}
        visible = [
            memory_id for memory_id in EXPECTED_ORDER if devices[memory_id] == "any" or device in devices[memory_id]
        ]
        assert await list_ids(fixture_user, device_scope="explicit", client_device_id=device) == visible
    assert await search_contents(fixture_user, "cello") == ["Plays the cello on Sundays"]
    assert (
        await search_contents(fixture_user, "oat milk")
        == await search_contents(fixture_user, "jazz")
        == await search_contents(fixture_user, "scooter")
        == []
    )
    assert await get_graph_labels(fixture_user) == set()
    assert commits == []


@pytest.mark.both_backends
async def test_every_mutation_of_every_layout_returns_the_status_in_the_fixture(fixture_user):
    for name, case in CASES.items():
        url = f"/v3/memories/{case['document_id']}"
        for method, url_suffix in [
            ("PATCH", "/visibility?value=public"),
            ("PATCH", "/baseline?value=true"),
            ("POST", "/review?value=true"),
            ("PATCH", "?value=Something%20else"),
            ("DELETE", ""),
        ]:
            response = await fixture_user.request(method, url + url_suffix)
            assert response.status_code == case["expected"]["mutation_status"], (name, url_suffix)
    assert await list_field(fixture_user, "is_locked") == [True, True]


@pytest.mark.both_backends
async def test_historical_mixed_and_canonical_accounts_list_the_same_memories(cluster, fixture_user, cli):
    dry_run = await cli("memory", "repair", UID, "--limit", 5, "--dry-run", cluster=cluster)
    assert dry_run.stdout.startswith("Would materialise 5;")
    assert await read_collection(cluster, "memory_items", UID) == {}
    for limit, summary in ((5, "more left"), (100, "Materialised 9; 4 unreadable; none left")):
        assert summary in (await cli("memory", "repair", UID, "--limit", limit, cluster=cluster)).stdout
        await cluster.wait_until_idle()
        assert normalize_timestamps(await fixture_user.json("GET", "/v3/memories")) == build_expected_list()
    await cluster.restart("memory")
    assert normalize_timestamps(await fixture_user.json("GET", "/v3/memories")) == build_expected_list()
    assert (await fixture_user.delete(f"/v3/memories/{CASES['locked_short']['document_id']}")).status_code == 402
    assert len(await read_collection(cluster, "memories", UID)) == 6
    assert "sourdough" not in repr(await read_collection(cluster, "memory_items", UID))
    history = await fixture_user.json("GET", f"/v3/memories/{EXPECTED_ORDER[0]}/history")
    assert history["admission"] == {"basis": "grandfathered_long_term"}


@pytest.mark.both_backends
async def test_delete_all_removes_locked_and_unreadable_rows_too(cluster, fixture_user):
    await fixture_user.json("DELETE", "/v3/memories")
    assert await list_contents(fixture_user) == []
    await cluster.wait_until_idle()
    assert await read_collection(cluster, "memories", UID) == {}


async def test_an_update_commits_the_canonical_row_and_override_together_and_keeps_other_fields(cluster, ana):
    await cluster.seed_documents(build_historical_row("m1", user_review=True, tags=["a"]))
    (before,) = await ana.json("GET", "/v3/memories")
    commits = []
    cluster.spy.before.append(lambda call: call.name == "documents.commit" and commits.append(call.paths))
    await ana.json("PATCH", "/v3/memories/m1/visibility?value=public")
    assert {"users/ana/memory_items/m1", "users/ana/memory_historical_overrides/m1"} <= set(commits[0])
    assert "users/ana/memories/m1" not in commits[0]
    (after,) = await ana.json("GET", "/v3/memories")
    assert after == before | {"visibility": "public", "updated_at": after["updated_at"]} != before
    await cluster.wait_until_idle()
    assert await read_collection(cluster, "memories") == {}


async def test_a_deleted_row_stays_hidden_while_its_cleanup_fails(cluster, ana):
    await cluster.seed_documents(build_historical_row("m1", "Allergic to walnuts"))
    clear_failure = cluster.spy.inject_failure("documents.commit", "users/ana/memories/")
    await ana.json("DELETE", "/v3/memories/m1")
    await cluster.restart("memory")
    assert await list_contents(ana) == await search_contents(ana, "walnuts") == []
    assert await get_error(ana.delete("/v3/memories/m1")) == (404, "Memory not found")
    assert list(await read_collection(cluster, "memories")) == ["m1"]
    assert await read_collection(cluster, "memory_items") == {}
    clear_failure()
    await cluster.wait_until_idle()
    assert "walnuts" not in await dump_decrypted_account(cluster)


@pytest.mark.parametrize(
    ("collection", "detail"),
    [
        ("memory_items", "Canonical memory unavailable"),
        ("memory_historical_overrides", "Canonical memory suppression unavailable"),
        ("/memories", "Historical memory unavailable"),
    ],
)
async def test_a_store_failure_returns_503_and_never_falls_back_to_historical_rows(cluster, ana, collection, detail):
    await cluster.seed_documents(build_historical_row("m1"))
    cluster.spy.inject_failure("documents.query", collection)
    cluster.spy.inject_failure("documents.get_many", collection)
    assert await get_error(ana.get("/v3/memories")) == (503, detail)
    assert await get_error(ana.patch("/v3/memories/m1?value=x")) == (503, detail)


@pytest.mark.both_backends
async def test_any_canonical_row_or_override_suppresses_the_historical_row_of_its_id(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("live", "Old text")
        | build_omi_item_row("live", "New text", minute=-9)
        | build_historical_row("gone")
        | build_omi_item_row("gone", status="tombstoned", content=None)
        | build_historical_row("broken")
        | {"users/ana/memory_items/broken": {"status": 7}}
        | build_historical_row("overridden")
        | {"users/ana/memory_historical_overrides/overridden": {"status": "active"}}
        | build_historical_row("impostor", id="live")
        | build_historical_row("twin", "New text")
    )
    assert await list_ids(ana) == ["twin", "live"]
    assert await search_contents(ana, "old") == []
    for memory_id in ("gone", "broken", "overridden", "impostor"):
        assert (await ana.delete(f"/v3/memories/{memory_id}")).status_code == 404


async def test_omi_canonical_rows_are_listed_by_state_and_once_for_each_lineage(cluster, ana):
    short_term = {"tier": "short_term", "expires_at": "2026-01-07T09:00:00+00:00"}
    await cluster.seed_documents(
        build_omi_item_row("root", minute=9, **short_term)
        | build_omi_item_row("promoted_alias", minute=1, canonical_memory_id="root")
        | build_omi_item_row("second_root", minute=2)
        | build_omi_item_row("newer_alias", minute=8, canonical_memory_id="second_root", **short_term)
        | build_omi_item_row(
            "typed", minute=3, processing_state="pending", user_asserted=True, visibility="odd", **short_term
        )
        | build_omi_item_row("unprocessed", processing_state="pending", **short_term)
        | build_omi_item_row("blocked", processing_state="blocked", **short_term)
        | build_omi_item_row("archived", tier="archive", minute=-1)
        | build_omi_item_row("replaced", status="superseded", superseded_by="second_root")
        | build_omi_item_row("denied", promotion={"user_review": False})
        | build_omi_item_row("sourceless", source_state="purged")
        | build_omi_item_row("password", sensitivity_labels=["credential"])
        | build_omi_item_row("text_times", updated_at="2026-01-05T11:04:00+02:00")
    )
    expected = ["text_times", "typed", "second_root", "promoted_alias"]
    assert [(await list_ids(ana, limit=1, offset=offset))[0] for offset in range(4)] == await list_ids(ana) == expected
    assert await list_ids(ana, include_archive=True) == [*expected, "archived"]
    assert len(await search_contents(ana, "note")) == 4
    await ana.json("DELETE", "/v3/memories/promoted_alias")
    await ana.json("DELETE", "/v3/memories/second_root")
    assert await list_ids(ana) == ["text_times", "typed", "replaced"]
    stored_text = await dump_decrypted_account(cluster)
    assert not any(
        f"Note {memory_id}" in stored_text for memory_id in ("root", "promoted_alias", "second_root", "newer_alias")
    )


async def test_deleting_an_omi_item_erases_its_text_from_the_auxiliary_collections(cluster, ana):
    evidence = {
        "evidence_id": "e1",
        "source_type": "conversation",
        "source_id": "c1",
        "quote_refs": [{"text": "marzipan"}],
    }
    review = {
        "fact_id": "x",
        "status": "pending",
        "candidate": {"content": "marzipan"},
        "referenced_memory_ids": ["m1"],
    }
    await cluster.seed_documents(
        build_omi_item_row(
            "m1",
            "Likes marzipan",
            evidence=[evidence],
            subject_entity_id="user",
            predicate="likes",
            arguments={"thing": "marzipan"},
        )
        | {
            "users/ana/memory_evidence/e1": evidence,
            "users/ana/memory_graph_assertions/a1": {"memory_id": "m1", "arguments": {"thing": "marzipan"}},
            "users/ana/memory_review_queue/r1": review,
            "users/ana/knowledge_nodes/n1": {"label": "marzipan", "memory_ids": ["m1"]},
            "users/ana/knowledge_nodes/n2": {"label": "me", "memory_ids": ["m1", "m2"]},
        }
    )
    assert await get_graph_labels(ana) == {"user", "marzipan"}
    assert await list_field(ana, "conversation_id") == ["c1"]
    await ana.json("DELETE", "/v3/memories/m1")
    assert "marzipan" not in (await ana.get("/v3/memories/review-queue/r1")).text
    await cluster.wait_until_idle()
    assert "marzipan" not in await dump_decrypted_account(cluster)
    assert (await read_collection(cluster, "knowledge_nodes"))["n2"]["memory_ids"] == ["m2"]


async def test_resubmitting_a_historical_text_returns_the_same_id_until_it_is_deleted(cluster, ana):
    row = CASES["flat_standard"]["stored"]
    await cluster.seed_documents(build_historical_row(row["id"], row["content"]))
    assert (await create_memory(ana, row["content"]))["id"] == row["id"]
    await ana.json("DELETE", f"/v3/memories/{row['id']}")
    assert (await create_memory(ana, row["content"]))["id"] != row["id"]
    assert await list_contents(ana) == [row["content"]]
