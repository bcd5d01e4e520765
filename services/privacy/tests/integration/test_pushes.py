import asyncio
import hashlib
from datetime import timedelta
from functools import partial

import google.auth
import httpx
import pytest

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.push_source_service_pb2 import GetPushResponse, Nudge, Push
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceServicer
from afterword.common.store import build_collection_query
from afterword.privacy.clients.firebase import DeliveryResult, FirebaseClient
from services.privacy.tests.factories import build_historical_rows
from services.privacy.tests.fake_providers import BAD_TOKEN, OUTAGE, UNREGISTERED, WRONG_PROJECT

PHONE = "ios_0a1b2c3d"
LAPTOP = "macos_11223344"
PERMISSIVE_SETTINGS = {"opted_in": True, "frequency_level": 5, "quiet_hours_end": "22:00", "minimum_spacing_minutes": 0}
SILENT_PUSH = Push(data={"type": "action_item_reminder", "description": "Buy marzipan"}, collapse_key="k")


class FakePushSource(PushSourceServiceServicer):
    """Replaces the tasks service, so that a test controls each push."""

    def __init__(self):
        self.pushes = []

    async def GetPush(self, request, context):
        return GetPushResponse(push=self.pushes[int(request.subject_id)])

    async def publish_pushes(self, cluster, user, *pushes):
        async def apply_publication(tx):
            for push in pushes:
                self.pushes.append(push)
                tx.publish(PushRequested(publisher="tasks", kind="test", subject_id=str(len(self.pushes) - 1)))

        await cluster.services["tasks"].accounts.run_transaction(user.owner, apply_publication)
        await cluster.wait_until_idle()


@pytest.fixture
def publisher(monkeypatch):
    publisher = FakePushSource()
    monkeypatch.setattr("afterword.tasks.main.wire_service", lambda service: service.add_servicer(publisher))
    return publisher


async def register_device(user, device, token=None):
    headers = dict(zip(("X-App-Platform", "X-Device-Id-Hash"), device.split("_"), strict=True))
    await user.json("POST", "/v1/users/fcm-token", {"fcm_token": token or device, "time_zone": "UTC"}, headers=headers)


def build_nudge(cluster, key, **fields):
    expires_at = cluster.now() + timedelta(hours=1)
    return Push(title="Due soon", body=key, nudge=Nudge(dedupe_key=key, urgent=True, expires_at=expires_at, **fields))


async def test_a_merge_and_a_due_task_are_delivered_as_the_released_silent_pushes(providers, cluster, ana):
    await register_device(ana, PHONE)
    await cluster.seed_documents(build_historical_rows("ana", conversations=2))
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": ["c0", "c1"], "reprocess": False})
    await cluster.wait_until_idle()
    task = await ana.json("POST", "/v1/action-items", {"description": "Call", "due_at": "2040-01-01T09:00:00Z"})
    await cluster.wait_until_idle()

    merged_id = (await ana.json("GET", "/v1/conversations"))[0]["id"]
    key = hashlib.md5(f"ana:merge_completed:{merged_id}".encode()).hexdigest()[:16]
    merge, reminder = providers.messages
    assert merge == {
        "token": PHONE,
        "data": {"type": "merge_completed", "merged_conversation_id": merged_id, "removed_conversation_ids": "c0,c1"},
        "android": {"priority": "high", "collapse_key": key},
        "apns": {
            "headers": {"apns-push-type": "background", "apns-priority": "5", "apns-collapse-id": key},
            "payload": {"aps": {"content-available": 1}},
        },
    }
    assert (reminder["data"]["type"], reminder["data"]["action_item_id"]) == ("action_item_reminder", task["id"])


@pytest.mark.both_backends
async def test_only_dead_tokens_are_deleted_and_an_fcm_outage_is_retried(providers, publisher, cluster, ana):
    errors_by_token = {"gone": UNREGISTERED, "garbled": BAD_TOKEN, "ourfault": WRONG_PROJECT, "later": OUTAGE}
    for token, error in errors_by_token.items():
        providers.failures[token] = [error] * 2
        await register_device(ana, f"android_{token}", token)

    await publisher.publish_pushes(cluster, ana, SILENT_PUSH, None)

    assert [message["token"] for message in providers.messages].count("later") >= 1
    remaining_rows = await cluster.documents.query(build_collection_query("users/ana", "fcm_tokens"))
    assert {row.data["token"] for row in remaining_rows} == {"ourfault", "later"}


async def test_a_shared_device_receives_only_the_last_registered_users_pushes(providers, publisher, cluster, ana, ben):
    await register_device(ana, PHONE)
    await register_device(ben, PHONE)
    await publisher.publish_pushes(cluster, ana, SILENT_PUSH)
    assert providers.messages == []
    await publisher.publish_pushes(cluster, ben, Push(data={"description": "é" * 5000}))
    assert [message["data"]["description"] for message in providers.messages] == ["é" * 500]


async def test_without_fcm_a_push_is_logged_without_its_content(publisher, cluster, ana, caplog):
    await register_device(ana, PHONE)
    await publisher.publish_pushes(cluster, ana, SILENT_PUSH)
    log_records = [vars(record) for record in caplog.records if "FCM is not configured" in record.getMessage()]
    assert [record["kind"] for record in log_records] == ["test"] and "marzipan" not in repr(log_records)


@pytest.mark.both_backends
async def test_nudges_need_consent_and_share_one_budget_across_devices_and_replicas(providers, publisher, cluster, ana):
    await asyncio.gather(register_device(ana, PHONE), register_device(ana, LAPTOP), cluster.start_replica("privacy"))
    cluster.advance_clock(hours=24 - cluster.now().hour)  # Far from midnight.
    await publisher.publish_pushes(cluster, ana, build_nudge(cluster, "unasked"), SILENT_PUSH)
    assert [message.get("notification") for message in providers.messages] == [None, None]
    assert (await ana.json("GET", "/v1/users/interruptions"))["blocked_by"] == "not_enrolled"
    providers.messages.clear()

    await ana.json("PATCH", "/v1/users/interruptions", PERMISSIVE_SETTINGS)
    first = build_nudge(cluster, "first", device_id=LAPTOP)
    await publisher.publish_pushes(cluster, ana, first, first, build_nudge(cluster, "lost", device_id="web_00000000"))
    await publisher.publish_pushes(
        cluster, ana, *(build_nudge(cluster, f"race{index}", device_id=PHONE) for index in range(5))
    )

    assert [message["token"] for message in providers.messages] == [LAPTOP, PHONE]
    assert providers.messages[0]["notification"] == {"title": "Due soon", "body": "first"}
    assert providers.messages[0]["apns"]["headers"]["apns-expiration"] == str(first.nudge.expires_at.seconds)
    state = await ana.json("GET", "/v1/users/interruptions")
    assert (state["blocked_by"], state["sent_today"]) == ("daily_budget", 2)
    cluster.advance_clock(days=1)
    assert (await ana.json("GET", "/v1/users/interruptions"))["blocked_by"] is None


async def test_an_undelivered_nudge_is_retried_and_counted_once(providers, publisher, cluster, ana):
    await register_device(ana, PHONE)
    await ana.json("PATCH", "/v1/users/interruptions", PERMISSIVE_SETTINGS)
    providers.failures[PHONE] = [OUTAGE] * 2
    await publisher.publish_pushes(cluster, ana, build_nudge(cluster, "card"))
    assert len(providers.messages) == 1
    assert len((await cluster.decrypted.get("users/ana/interruptions/ledger")).data["sent"]) == 1


async def test_a_patch_updates_only_the_given_settings_and_an_invalid_one_updates_none(ana):
    path = "/v1/users/interruptions"
    await ana.json("PATCH", path, PERMISSIVE_SETTINGS | {"daily_limit": 0, "snoozed_until": "2999-01-01T00:00:00Z"})
    for invalid_fields in ({"quiet_hours_start": "25:00"}, {"frequency_level": 6}, {"opted": False}):
        assert (await ana.patch(path, json=invalid_fields | {"daily_limit": 9})).status_code == 422
    state = await ana.json("GET", path)
    assert (state["blocked_by"], state["quiet_hours_start"]) == ("snoozed", "22:00")
    assert await ana.json("PATCH", path, state) == state
    assert await ana.json("PATCH", path, {"snoozed_until": None}) == state | {
        "snoozed_until": None,
        "blocked_by": "daily_budget",
    }


async def test_the_fcm_client_uses_default_credentials_and_refreshes_them_only_when_invalid(monkeypatch):
    class FakeCredentials:
        valid = False
        token = 0

        def refresh(self, _):
            self.valid = True
            self.token += 1

    requests = []
    monkeypatch.setattr(google.auth, "default", lambda _scopes: (FakeCredentials(), None))
    transport = httpx.MockTransport(lambda request: requests.append(request) or httpx.Response(200))
    monkeypatch.setattr(httpx, "AsyncClient", partial(httpx.AsyncClient, transport=transport))
    firebase = FirebaseClient("demo", "")
    assert [await firebase.send_message("t", {}) for _ in range(2)] == [DeliveryResult.SENT] * 2
    await firebase.close()
    url = "https://fcm.googleapis.com/v1/projects/demo/messages:send"
    assert [(request.url, request.headers["authorization"]) for request in requests] == [(url, "Bearer 1")] * 2
