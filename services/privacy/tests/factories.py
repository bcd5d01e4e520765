"""Builders of accounts, historical rows and export files."""

import base64
import io
import json
import zipfile
import zlib
from datetime import UTC, datetime, timedelta
from itertools import batched

from afterword.common.store import Write
from tests.harness.cluster import InProcessCluster

START_TIME = datetime(2026, 1, 5, 9, tzinfo=UTC)
MARKER_WORD = "marzipan"
PHOTO = b"\xff\xd8 a photo of marzipan"
AUDIO = b"marzipan" * 400
PERSON = {"id": "p1", "name": "Ines", "created_at": "2026-01-05T09:00:00+00:00"}
TIMESTAMPS = {"created_at": "2025-03-01T10:00:00+00:00", "updated_at": "2025-03-01T10:00:00+00:00"}
OMI_EXPORT = {
    "profile": {"name": "Ana", "language": "it", "subscription": {"plan": "unlimited"}},
    "conversations": [
        {
            "id": "c1",
            **dict.fromkeys(("created_at", "started_at", "finished_at"), "2025-03-01T10:00:00+00:00"),
            "structured": {"title": "Ferry times", "overview": "", "category": "travel"},
            "transcript_segments": [{"text": "Only on Sundays.", "is_user": True, "start": 0.0, "end": 2.5}],
            "data_protection_level": "enhanced",
            "transcript_segments_compressed": True,
        }
    ],
    "memories": [{"id": "m1", "uid": "omi-uid", "content": "Takes the ferry", "category": "habits", **TIMESTAMPS}],
    "people": [PERSON],
    "action_items": [
        {"id": "t1", "description": "Buy a ticket", "completed": False, "conversation_id": "c1", **TIMESTAMPS}
    ],
    "chat_messages": [{"id": "g1", "text": "When is the ferry?", "data_protection_level": "enhanced", **TIMESTAMPS}],
    "daily_summaries": [{"id": "d1"}],
}


def build_historical_rows(uid, *, conversations=0, memories=0, tasks=0, segments=2):
    """Unencrypted rows as Omi's backend stored them, each containing MARKER_WORD."""
    rows = {}
    for index in range(conversations):
        started_at = START_TIME + timedelta(minutes=index)
        transcript = [
            {
                "id": f"c{index}s{position}",
                "text": f"We talked about {MARKER_WORD} and the ferry to the harbour, part {index}.{position}",
            }
            | {
                "speaker": "SPEAKER_00",
                "speaker_id": 0,
                "is_user": True,
                "start": position * 5.0,
                "end": position * 5.0 + 4,
            }
            for position in range(segments)
        ]
        rows[f"conversations/c{index}"] = {
            "id": f"c{index}",
            "created_at": started_at,
            "started_at": started_at,
            "finished_at": started_at + timedelta(seconds=5 * segments),
            "source": "omi",
            "language": "en",
            "status": "completed",
            "data_protection_level": "standard",
            "structured": {"title": f"{MARKER_WORD} {index}", "overview": "", "category": "other"},
            "transcript_segments": zlib.compress(json.dumps(transcript).encode()),
            "transcript_segments_compressed": True,
        }
    for index in range(max(memories, tasks)):
        timestamps = dict.fromkeys(("created_at", "updated_at"), START_TIME + timedelta(seconds=index))
        if index < memories:
            memory = {
                "id": f"m{index}",
                "uid": uid,
                "content": f"Bought {MARKER_WORD} number {index}",
                "category": "system",
            }
            rows[f"memories/m{index}"] = memory | timestamps | {"visibility": "private"}
        if index < tasks:
            rows[f"action_items/t{index}"] = {
                "id": f"t{index}",
                "description": f"Order {MARKER_WORD} {index}",
                "completed": False,
            } | timestamps
    return {f"users/{uid}/{path}": row for path, row in rows.items()}


async def seed_documents(documents, rows):
    """Like `InProcessCluster.seed_documents`, for a server in another process."""
    writes = [Write(path, row) for path, row in rows.items()]
    for batch in batched(writes, 400):
        await documents.commit(batch)


async def populate_account(cluster, user):
    """Create historical, new, edited and deleted records in every service. Returns the live ids by section."""
    root = f"users/{user.uid}"
    rows = build_historical_rows(user.uid, conversations=3, memories=5, tasks=3)
    rows[f"{root}/conversations/c0"] |= {"audio_files": [_build_audio_file(user.uid)], "folder_id": "f1"}
    for path in ("conversations/c1", "memories/m3", "action_items/t1"):
        rows[f"{root}/{path}"]["is_locked"] = True
    rows[f"{root}/memories/m4"] |= {"deleted": True, "content": "Discarded long ago"}
    for path, field in (("memories/m2", "content"), ("action_items/t2", "description")):
        rows[f"{root}/{path}"][field] = "Discarded lately"
    ciphertext = cluster.get_cipher(user.uid).encrypt_text(f"Sealed {MARKER_WORD}")
    rows |= {
        root: {"name": f"Ana {MARKER_WORD}", "created_at": START_TIME, "data_protection_level": "enhanced"},
        f"{root}/conversations/c0/photos/p1": {
            "id": "p1",
            "base64": base64.b64encode(PHOTO).decode(),
            "created_at": START_TIME,
        },
        f"{root}/people/p1": {
            "id": "p1",
            "name": f"Ines {MARKER_WORD}",
            "created_at": START_TIME,
            "updated_at": START_TIME,
        },
        f"{root}/folders/f1": {
            "id": "f1",
            "name": f"About {MARKER_WORD}",
            "created_at": START_TIME,
            "updated_at": START_TIME,
        },
        f"{root}/messages/g1": {"id": "g1", "text": f"Plain {MARKER_WORD}", "created_at": START_TIME},
        f"{root}/messages/g2": {
            "id": "g2",
            "text": ciphertext,
            "created_at": START_TIME,
            "data_protection_level": "enhanced",
        },
    }
    await cluster.seed_documents(rows)
    await cluster.blobs.put(f"chunks/{user.uid}/c0/{START_TIME.timestamp():.3f}.bin", AUDIO)

    text = f"I live in Ghent. I like {MARKER_WORD}. I will send the lease on Monday."
    capture_body = {"transcript_segments": [{"text": text, "is_user": True, "start": 0, "end": 5}]}
    conversation = await user.json("POST", "/v1/conversations/from-segments", capture_body)
    await cluster.wait_until_idle()
    await user.json("PATCH", f"/v1/conversations/{conversation['id']}/visibility?value=shared")
    await user.json("POST", "/v3/memories", {"content": f"Bakes with {MARKER_WORD}"})
    deleted_memory = await user.json("POST", "/v3/memories", {"content": "Discarded at once"})
    await user.json("PATCH", "/v3/memories/m1", params={"value": f"Sold {MARKER_WORD}"})
    for path in (
        f"/v3/memories/{deleted_memory['id']}",
        "/v3/memories/m2",
        "/v1/action-items/t2",
        "/v1/conversations/c2",
    ):
        await user.json("DELETE", path)
    await _populate_planning(user)
    await user.json("POST", "/v1/action-items/share", {"task_ids": ["t0"]})
    await user.json("POST", "/v1/users/fcm-token", {"fcm_token": f"{user.uid}-phone", "time_zone": "Europe/Rome"})
    await user.json("PATCH", "/v1/users/interruptions", {"quiet_hours_start": "21:00"})
    await cluster.wait_until_idle()
    cluster.advance_clock(minutes=10)  # Run the scheduled maintenance now rather than during the test.
    await cluster.wait_until_idle()
    cluster.advance_clock(minutes=-10)
    return {
        "conversations": {"c0", "c1", conversation["id"]},
        "memories": {"m3", *(memory["id"] for memory in await user.json("GET", "/v3/memories"))},
        "action_items": {task["id"] for task in (await user.json("GET", "/v1/action-items"))["action_items"]},
        "people": {"p1"},
        "folders": {"f1"},
        "chat_messages": {"g1", "g2"},
    }


def _build_audio_file(uid):
    file = {
        "id": "a1",
        "uid": uid,
        "conversation_id": "c0",
        "provider": "gcp",
        "started_at": START_TIME,
        "duration": 0.1,
    }
    return file | {"chunk_timestamps": [START_TIME.timestamp()]}


async def _populate_planning(user):
    async def send_mutation(method, path, body):
        return await user.json(method, path, body, headers={"Idempotency-Key": path, "X-Account-Generation": "0"})

    goal = await send_mutation(
        "POST", "/v1/goals", {"title": f"Master {MARKER_WORD}", "goal_type": "numeric", "target_value": 9}
    )
    await user.json("PATCH", f"/v1/goals/{goal['id']}/progress?current_value=3")
    intent = {
        "origin": "goal",
        "goal_id": goal["id"],
        "title": MARKER_WORD,
        "objective": MARKER_WORD,
        "anchor_task_description": MARKER_WORD,
    }
    workstream_url = f"/v1/workstreams/{(await send_mutation('POST', '/v1/work-intents', intent))['workstream_id']}"
    artifact = {
        "logical_key": "recipe",
        "version": 1,
        "kind": "note",
        "uri": f"file:///{MARKER_WORD}",
        "content_hash": "a" * 16,
    }
    await send_mutation("POST", f"{workstream_url}/artifacts", artifact)
    await send_mutation(
        "PUT",
        f"{workstream_url}/checkpoints/r1",
        {"runtime_id": "r1", "last_event_sequence": 1, "context_summary": MARKER_WORD},
    )
    subject = {"subject_kind": "task", "subject_id": "t0"}
    presentation = {"surface": "suggested", "dedupe_key": "card", "expires_at": "2040-01-01T00:00:00Z"}
    intervention = await send_mutation("POST", "/v1/task-intelligence/interventions", subject | presentation)
    feedback = {"intervention_id": intervention["intervention_id"], "action": "dismiss"}
    await send_mutation("POST", "/v1/task-intelligence/feedback", subject | feedback)
    await send_mutation("POST", "/v1/staged-tasks", {"description": f"Perhaps sell {MARKER_WORD}"})


def build_zip(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_local_cluster(tmp_path):
    """A second deployment, on the embedded back end and with a different encryption secret."""
    return InProcessCluster({"AFTERWORD_DATA": str(tmp_path / "local"), "ENCRYPTION_SECRET": "another-secret-" * 3})
