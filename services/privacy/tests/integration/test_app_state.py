"""The routes that the apps call at launch, and their settings."""

import pytest

from services.privacy.tests.fake_providers import OUTAGE
from tests.contract.callers import create_mcp_client

CONTROL_URL = "/v1/account/cutover/control"
CONTROL_PATH = "users/ana/account_cutover/state"
NOTIFICATIONS_URL = "/v1/users/notification-settings"
MENTOR_URL = "/v1/users/mentor-notification-settings"
GATES_URL = "/v1/users/interruptions"


async def test_a_new_account_passes_the_launch_checks(cluster, ana):
    assert await ana.json("GET", CONTROL_URL) == {
        "schema_version": 1, "state": "legacy", "account_generation": 0, "ui_generation": 0, "api_generation": 0,
        "client_action": "none", "offline_queue_instruction": "none", "stranded_new_data": False,
        "legacy_writes_allowed": True, "product_traffic_allowed": True, "auth_bootstrap_reachable": True,
    }  # fmt: skip
    status = await ana.json("GET", "/v1/users/deletion-status")
    assert (status["status"], status["pending_deletion"]) == (None, False)
    assert await ana.json("GET", NOTIFICATIONS_URL) == {"enabled": True, "frequency": 0}
    assert await ana.json("GET", MENTOR_URL) == {"frequency": 0}
    anonymous = cluster.create_client()
    assert await anonymous.json("GET", "/v1/health") == {"status": "ok"}
    assert (await anonymous.head("/v1/health")).status_code == 200


async def test_cutover_control_follows_the_stored_state_and_is_unavailable_if_it_is_malformed(cluster, ana):
    await cluster.seed_documents({CONTROL_PATH: {"state": "migrating", "ui_generation": 2}})
    control = await ana.json("GET", CONTROL_URL)
    assert (control["client_action"], control["product_traffic_allowed"]) == ("migration_maintenance", False)
    assert control["ui_generation"] == 2
    for document in ({"state": "unknown"}, {"api_generation": -1}, {"schema_version": 2}):
        await cluster.seed_documents({CONTROL_PATH: document})
        response = await ana.get(CONTROL_URL)
        assert response.status_code == 503
        assert response.json()["detail"] == {"code": "account_cutover_state_unavailable", "retryable": True}


@pytest.mark.parametrize(("wipe_status", "is_pending"), [("running", True), ("cancelled", False)])
async def test_deletion_status_answers_despite_a_marker(cluster, ana, wipe_status, is_pending):
    await cluster.stop("memory")  # The wipe cannot finish without it.
    await cluster.seed_documents({"account_deletions/ana": {"wipe_status": wipe_status}})
    status = await ana.json("GET", "/v1/users/deletion-status")
    assert (status["status"], status["pending_deletion"]) == (wipe_status, is_pending)


async def test_onboarding_updates_merge_and_are_restored_from_an_export(cluster, ana, ben):
    await cluster.seed_documents({"users/ana": {"onboarding": {"completed": True, "omi_only": 1}}})
    await ana.json("PATCH", "/v1/users/onboarding", {"acquisition_source": "a colleague", "completed": None})
    await ana.json("PATCH", MENTOR_URL, {"frequency": 4})
    await ben.json("POST", "/v1/users/import", content=(await ana.get("/v1/users/export")).content)
    expected = {"completed": True, "acquisition_source": "a colleague", "device_onboarding_completed": False}
    for user in (ana, ben):
        assert await user.json("GET", "/v1/users/onboarding") == expected
        assert await user.json("GET", MENTOR_URL) == {"frequency": 4}
    assert (await ana.json("GET", "/v1/users/profile"))["onboarding"]["omi_only"] == 1
    assert "colleague" not in str((await cluster.documents.get("users/ana")).data)


async def test_notification_settings_drive_the_interruption_gates(ana):
    async def get_blocking_gate():
        return (await ana.json("GET", GATES_URL))["blocked_by"]

    assert await ana.json("PATCH", NOTIFICATIONS_URL, {"frequency": 3}) == {"enabled": True, "frequency": 3}
    assert await get_blocking_gate() == "not_enrolled"
    await ana.json("PATCH", GATES_URL, {"opted_in": True, "quiet_hours_start": "00:00", "quiet_hours_end": "00:00"})
    assert await get_blocking_gate() is None
    assert await ana.json("PATCH", NOTIFICATIONS_URL, {"enabled": False}) == {"enabled": False, "frequency": 3}
    assert await get_blocking_gate() == "master_disabled"
    await ana.json("PATCH", GATES_URL, {"notifications_enabled": True, "frequency_level": 2})
    assert await ana.json("GET", NOTIFICATIONS_URL) == {"enabled": True, "frequency": 2}
    await ana.json("PATCH", MENTOR_URL, {"frequency": 0})
    assert await get_blocking_gate() == "frequency_disabled"
    response = await ana.patch(MENTOR_URL, json={"frequency": 6})
    assert (response.status_code, response.json()["detail"]) == (400, "Invalid frequency: 6. Must be 0-5.")


async def test_notification_settings_that_omi_stored_apply_to_the_gates(cluster, ana):
    await cluster.seed_documents({"users/ana": {"notifications_enabled": False, "notification_frequency": 4}})
    gates = await ana.json("PATCH", GATES_URL, {"opted_in": True})
    assert (gates["blocked_by"], gates["frequency_level"]) == ("master_disabled", 4)


async def test_the_time_zone_is_trimmed_and_must_be_an_iana_name(ana):
    await ana.json("PUT", "/v1/users/time-zone", {"time_zone": " Asia/Tokyo "})
    for name in ("", "Mars/Olympus", "../UTC"):
        assert (await ana.put("/v1/users/time-zone", json={"time_zone": name})).status_code == 422
    assert (await ana.json("GET", "/v1/users/profile"))["time_zone"] == "Asia/Tokyo"


async def test_the_mcp_profile_joins_firebase_fields_and_withholds_restricted_text(cluster, ana, providers):
    generated = {"profile_text": "Lives in Ghent. I have type 2 diabetes.", "data_sources_used": 3}
    await cluster.seed_documents(
        {"users/ana": {"name": "Stored", "email": "a@example.com", "ai_user_profile": generated}}
    )
    mcp = await create_mcp_client(cluster, ana)
    assert await mcp.json("GET", "/v1/mcp/profile") == {
        "name": "Ana",
        "email": "a@example.com",
        "phone_number": "+15555550100",
        "profile_text": "Lives in Ghent. [withheld]",
        "generated_at": None,
        "data_sources_used": 3,
    }
    providers.failures["users"].append(OUTAGE)
    assert (await mcp.json("GET", "/v1/mcp/profile"))["name"] == "Stored"
