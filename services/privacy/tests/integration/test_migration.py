import pytest

from services.privacy.tests.factories import build_historical_rows
from services.privacy.tests.inspection import list_account_paths

MIGRATION_URL = "/v1/users/migration"
TARGET = {"target_level": "enhanced"}
OK = {"status": "ok"}


async def list_unprotected_records(user):
    records = (await user.json("GET", f"{MIGRATION_URL}/requests", params=TARGET))["needs_migration"]
    return sorted((record["type"], record["id"]) for record in records)


@pytest.mark.both_backends
async def test_single_batch_and_final_migration_encrypt_records_without_changing_their_content(cluster, ana):
    messages = {f"users/ana/messages/g{index}": {"id": f"g{index}", "text": f"Hello {index}"} for index in range(2)}
    await cluster.seed_documents(
        build_historical_rows("ana", conversations=2, memories=2) | messages | {"users/ana": {"name": "Ana"}}
    )
    records = [
        (record_type, f"{id_prefix}{index}")
        for record_type, id_prefix in [("chat", "g"), ("conversation", "c"), ("memory", "m")]
        for index in range(2)
    ]
    assert await list_unprotected_records(ana) == records

    assert await ana.json("POST", f"{MIGRATION_URL}/requests", TARGET) == OK | {"message": "Migration status set."}
    assert (await ana.json("GET", "/v1/users/profile"))["migration_status"]["status"] == "in_progress"
    for _ in range(2):
        assert await ana.json("POST", f"{MIGRATION_URL}/requests", TARGET | {"type": "chat", "id": "g0"}) == OK
    batch = [
        TARGET | {"type": record_type, "id": record_id}
        for record_type, record_id in [("memory", "m0"), ("memory", "nope"), ("conversation", "c0")]
    ]
    response = await ana.post(f"{MIGRATION_URL}/batch-requests", json={"requests": batch})
    detail = response.json()["detail"]
    assert (response.status_code, detail["message"], len(detail["errors"])) == (
        400,
        "Some objects failed to migrate.",
        1,
    )
    assert await list_unprotected_records(ana) == records[1::2]

    assert await ana.json("POST", f"{MIGRATION_URL}/requests/data-protection-level/finalize", TARGET) == OK
    await cluster.wait_until_idle()
    assert await list_unprotected_records(ana) == []
    export = await ana.json("GET", "/v1/users/export")
    assert export["profile"] == {"uid": "ana", "name": "Ana", "data_protection_level": "enhanced"}
    assert [message["text"] for message in export["chat_messages"]] == ["Hello 0", "Hello 1"]
    assert sorted(memory["content"] for memory in export["memories"]) == [
        f"Bought marzipan number {index}" for index in range(2)
    ]
    assert export["conversations"][0]["transcript_segments"][1]["text"].endswith("part 1.1")
    rows = repr(await cluster.documents.get_many(await list_account_paths(cluster.documents, "ana")))
    assert "Hello" not in rows and "Bought" not in rows


async def test_an_unsupported_level_or_type_returns_the_released_error(ana):
    level_error = "Invalid target_level. Only migration to 'enhanced' is supported."
    for response, detail in [
        (await ana.get(f"{MIGRATION_URL}/requests?target_level=standard"), level_error),
        (await ana.post(f"{MIGRATION_URL}/requests", json={"target_level": "e2ee"}), level_error),
        (
            await ana.post(f"{MIGRATION_URL}/requests/data-protection-level/finalize", json={"target_level": ""}),
            level_error,
        ),
        (
            await ana.post(f"{MIGRATION_URL}/requests", json=TARGET | {"type": "goal", "id": "g"}),
            "Unknown object type for migration: goal",
        ),
    ]:
        assert (response.status_code, response.json()["detail"]) == (400, detail)


async def test_a_store_failure_in_a_batch_returns_the_released_500(cluster, ana):
    await cluster.seed_documents({"users/ana/messages/g1": {"text": "Hello"}})
    cluster.spy.inject_failure("documents.commit", "users/ana/messages")
    response = await ana.post(
        f"{MIGRATION_URL}/batch-requests", json={"requests": [TARGET | {"type": "chat", "id": "g1"}]}
    )
    assert response.status_code == 500
    assert response.json()["detail"]["errors"] == ["Failed to migrate chat g1: Storage is unavailable"]
