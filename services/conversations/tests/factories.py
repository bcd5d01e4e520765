"""Builds and stores conversations for tests: in Omi's stored layout, or through the API."""

import json
import random
import zlib
from datetime import UTC, datetime, timedelta

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from services.conversations.tests.inspection import CONVERSATIONS_URL, get_conversation
from tests.contract.fixture_loader import load_fixture

START_TIME = datetime(2026, 2, 3, 10, tzinfo=UTC)
HISTORICAL_FIXTURE = load_fixture("historical_conversations")
FIXTURE_CASES = {case["name"]: case for case in HISTORICAL_FIXTURE["conversations"]}
PCM_BYTES_PER_SECOND = 32_000
TRANSCRIPT_LINES = (
    "I live in Ghent.",
    "I will send the lease on Monday.",
    "I like green tea.",
    "I will call the plumber tomorrow.",
)


def compute_time(seconds):
    """Return the time `seconds` after START_TIME."""
    return START_TIME + timedelta(seconds=seconds)


def build_segment(text, start, end=None, **fields):
    return {"text": text, "start": start, "end": start + 4 if end is None else end, "is_user": True} | fields


def build_row(name, start_seconds=0, segments=None, *, seconds=60, **fields):
    """Return a conversation document in Omi's stored layout."""
    if segments is None:
        segments = [
            build_segment(f"{name} opens", 0, id=f"{name}-0"),
            build_segment(f"{name} closes", 5, id=f"{name}-1"),
        ]
    return {
        "id": name,
        "created_at": compute_time(start_seconds),
        "started_at": compute_time(start_seconds),
        "finished_at": compute_time(start_seconds + seconds),
        "source": "omi",
        "language": "en",
        "structured": {"title": f"Title {name}", "overview": f"About {name}", "category": "other"},
        "transcript_segments": zlib.compress(json.dumps(segments).encode()),
        "transcript_segments_compressed": True,
        "data_protection_level": "standard",
        "status": "completed",
        "visibility": "private",
        "discarded": False,
    } | fields


def generate_pcm(name, seconds):
    return random.Random(name).randbytes(round(seconds * PCM_BYTES_PER_SECOND))


async def seed_conversations(cluster, uid, *rows):
    await cluster.seed_documents({f"users/{uid}/conversations/{document['id']}": document for document in rows})


async def seed_photos(cluster, uid, conversation_id, **seconds_by_id):
    root = f"users/{uid}/conversations/{conversation_id}/photos"
    await cluster.seed_documents(
        {
            f"{root}/{name}": {"id": name, "base64": f"{name}img=="[:4] * 2, "created_at": compute_time(seconds)}
            for name, seconds in seconds_by_id.items()
        }
    )


async def seed_audio(cluster, uid, conversation_id, offsets, seconds=5):
    """Store a chunk at each of `offsets`, in seconds from START_TIME, and return the PCM of each."""
    pcm_chunks = [generate_pcm(f"{conversation_id}{offset}", seconds) for offset in offsets]
    timestamps = [compute_time(offset).timestamp() for offset in offsets]
    for timestamp, pcm in zip(timestamps, pcm_chunks, strict=True):
        await cluster.blobs.put(f"chunks/{uid}/{conversation_id}/{timestamp:.3f}.bin", pcm)
    path = f"users/{uid}/conversations/{conversation_id}"
    audio_file = {
        "id": "f",
        "uid": uid,
        "conversation_id": conversation_id,
        "chunk_timestamps": timestamps,
        "duration": 5.0,
    }
    await cluster.seed_documents({path: (await cluster.documents.get(path)).data | {"audio_files": [audio_file]}})
    return pcm_chunks


async def seed_fixture(cluster):
    """Store the historical fixture's rows and blobs, and return a client for their owner."""
    for case in HISTORICAL_FIXTURE["conversations"]:
        photos = {f"{case['path']}/photos/{photo['id']}": photo for photo in case.get("stored_photos", [])}
        await cluster.seed_documents({case["path"]: case["stored"]} | photos)
        for chunk in case.get("audio_chunks", []):
            await cluster.blobs.put(chunk["path"], chunk["stored"])
    return cluster.sign_in(HISTORICAL_FIXTURE["uid"])


async def create_conversation(user, *lines, start_seconds=0, **body):
    """Create a conversation from the owner's `lines`, five seconds apart, and return its id."""
    segments = [build_segment(line, 5 * index) for index, line in enumerate(lines)]
    request = {"transcript_segments": segments, "started_at": compute_time(start_seconds).isoformat()} | body
    return (await user.json("POST", f"{CONVERSATIONS_URL}/from-segments", request))["id"]


async def merge_conversations(cluster, user, ids, **body):
    reply = await user.json(
        "POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": list(ids), "reprocess": False} | body
    )
    await cluster.wait_until_idle()
    return await get_conversation(user, reply["result_ids"][0])


async def split_conversation(cluster, user, conversation_id, segment_id, **body):
    reply = await user.json(
        "POST", f"{CONVERSATIONS_URL}/{conversation_id}/split", {"segment_id": segment_id, "reprocess": False} | body
    )
    await cluster.wait_until_idle()
    return [await get_conversation(user, result_id) for result_id in reply["result_ids"]]


async def restore_section(cluster, user, section, **fields):
    """Send a RestoreSection request with `fields`, and return the restored and skipped counts."""
    stub = cluster.create_stub(AccountDataServiceStub, "conversations")
    reply = await stub.RestoreSection(RestoreSectionRequest(owner=user.owner, section=section, **fields))
    return reply.restored, reply.skipped
