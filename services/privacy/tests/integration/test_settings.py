import pytest

from afterword.common.store import build_collection_query
from afterword.privacy.storage import devices

OK = {"status": "ok"}


@pytest.mark.both_backends
async def test_settings_have_defaults_and_the_first_update_creates_an_enhanced_profile(ana, ben):
    async def get_settings(user):
        paths = ("store-recording-permission", "private-cloud-sync", "language")
        return [await user.json("GET", f"/v1/users/{path}") for path in paths]

    missing = await ana.get("/v1/users/profile")
    assert (missing.status_code, missing.json()) == (410, {"detail": "User not found"})
    assert await ana.json("POST", "/v1/users/store-recording-permission?value=true") == OK
    assert await ana.json("POST", "/v1/users/private-cloud-sync?value=false") == OK
    for language, is_single_language in [("pt-BR", False), ("multi", False), (" ko ", True)]:
        result = await ana.json("PATCH", "/v1/users/language", {"language": language})
        assert result == OK | {"single_language_mode": is_single_language}
    blank = await ana.patch("/v1/users/language", json={"language": " "})
    assert (blank.status_code, blank.json()) == (400, {"detail": "Language is required"})

    assert await get_settings(ana) == [
        {"store_recording_permission": True},
        {"private_cloud_sync_enabled": False},
        {"language": "ko"},
    ]
    assert await get_settings(ben) == [
        {"store_recording_permission": False},
        {"private_cloud_sync_enabled": True},
        {"language": None},
    ]
    profile = await ana.json("GET", "/v1/users/profile")
    assert (profile["uid"], profile["data_protection_level"]) == ("ana", "enhanced")


async def test_a_historical_profile_keeps_its_fields_and_level_and_tolerates_malformed_values(cluster, ana):
    historical_fields = {
        "name": "Ana",
        "job": 4,
        "created_at": "2024-05-01T10:00:00",
        "score": float("nan"),
        "plan": {"tier": 2},
    }
    await cluster.seed_documents({"users/ana": historical_fields})
    await ana.json("PATCH", "/v1/users/language", {"language": "en"})

    assert await ana.json("GET", "/v1/users/profile") == {
        "uid": "ana",
        "name": "Ana",
        "created_at": "2024-05-01T10:00:00Z",
        "score": None,
        "plan": {"tier": 2},
        "language": "en",
    }


async def test_each_device_has_one_token_and_only_a_known_time_zone_replaces_the_stored_one(cluster, ana):
    phone = cluster.sign_in("ana", **{"X-App-Platform": "ios", "X-Device-Id-Hash": "0a1b2c3d"})

    async def save_token(user, token, time_zone):
        assert await user.json("POST", "/v1/users/fcm-token", {"fcm_token": token, "time_zone": time_zone}) == {
            "status": "Ok"
        }
        rows = await cluster.documents.query(build_collection_query("users/ana", "fcm_tokens"))
        return {row.id: row.data["token"] for row in rows}, (await ana.json("GET", "/v1/users/profile"))["time_zone"]

    assert await save_token(ana, "t1", "Europe/Rome") == ({"unknown_default": "t1"}, "Europe/Rome")
    assert await save_token(phone, "t1", "Asia/Tokyo") == ({"ios_0a1b2c3d": "t1"}, "Asia/Tokyo")
    assert await save_token(phone, "t2", "Nowhere") == ({"ios_0a1b2c3d": "t2"}, "Asia/Tokyo")
    assert len(await cluster.documents.query(build_collection_query("", "push_token_holders"))) == 1


async def test_withdrawing_the_recording_permission_deletes_the_owners_recordings_only(cluster, ana):
    path = "/v1/users/store-recording-permission"
    for name in ("ana/c1.wav", "ben/c1.wav", "chunks/ana/c1/1.000.bin"):
        await cluster.blobs.put(name, b"sound")
    await ana.json("POST", f"{path}?value=true")

    assert await ana.json("DELETE", path) == await cluster.sign_in("chunks").json("DELETE", path) == OK

    assert await ana.json("GET", path) == {"store_recording_permission": False}
    assert [len(await cluster.blobs.list(prefix)) for prefix in ("ana/", "ben/", "chunks/")] == [0, 1, 1]


async def test_a_device_over_the_limit_replaces_the_least_recently_saved_one(cluster, ana, monkeypatch):
    monkeypatch.setattr(devices, "MAX_DEVICES", 2)
    for name in ("phone", "tablet", "phone", "laptop"):
        body = {"fcm_token": f"{name}-token", "time_zone": "UTC"}
        await ana.json("POST", "/v1/users/fcm-token", body, headers={"X-Device-Id-Hash": name})

    rows = await cluster.decrypted.query(build_collection_query("users/ana", "fcm_tokens"))
    assert {row.data["token"] for row in rows} == {"phone-token", "laptop-token"}
    assert len(await cluster.documents.query(build_collection_query("", "push_token_holders"))) == 2
