"""Requests that change an account, for integration tests."""

from datetime import timedelta

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from services.memory.tests.factories import BASE_TIME
from services.memory.tests.inspection import find_memory


async def create_memory(user, content, **fields):
    return await user.json("POST", "/v3/memories", {"content": content, **fields})


async def delete_memory(cluster, user, word):
    memory = await find_memory(user, word)
    await user.json("DELETE", f"/v3/memories/{memory['id']}")
    await cluster.wait_until_idle()


async def restore_memories(cluster, user, records, **options):
    """Return the restored count and the skipped count."""
    request = RestoreSectionRequest(owner=user.owner, section="memories", records=records, **options)
    response = await cluster.create_stub(AccountDataServiceStub, "memory").RestoreSection(request)
    await cluster.wait_until_idle()
    return response.restored, response.skipped


async def create_conversation(cluster, user, *sentences, minute=0):
    """Create a conversation with one segment of the owner's for each sentence, wait until idle, and return its id."""
    segments = [
        {"text": text, "speaker": "SPEAKER_00", "is_user": True, "start": 10.0 * index, "end": 10.0 * index + 5}
        for index, text in enumerate(sentences)
    ]
    body = {"transcript_segments": segments, "started_at": (BASE_TIME + timedelta(minutes=minute)).isoformat()}
    conversation = await user.json("POST", "/v1/conversations/from-segments", body)
    await cluster.wait_until_idle()
    return conversation["id"]


async def correct_segment(cluster, user, conversation_id, text, index=0):
    url = f"/v1/conversations/{conversation_id}"
    segment_id = (await user.json("GET", url))["transcript_segments"][index]["id"]
    await user.json("PATCH", f"{url}/segments/text", {"segment_id": segment_id, "text": text})
    await cluster.wait_until_idle()


async def reprocess_conversation(cluster, user, conversation_id):
    await user.json("POST", f"/v1/conversations/{conversation_id}/reprocess")
    await cluster.wait_until_idle()
