"""Reads conversations, their derived records and their stored state, for assertions."""

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest, ExportSectionResponse
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.event_pb2 import Event, PushRequested
from afterword.api.common.v1.push_source_service_pb2 import GetPushRequest
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceStub
from afterword.api.conversations.v1.source_service_pb2 import GetSourceRequest
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub

CONVERSATIONS_URL = "/v1/conversations"


async def get_conversation(user, conversation_id):
    return await user.json("GET", f"{CONVERSATIONS_URL}/{conversation_id}")


async def list_conversation_ids(user, query=""):
    return [conversation["id"] for conversation in await user.json("GET", f"{CONVERSATIONS_URL}?{query}")]


def get_texts(conversation):
    return [segment["text"] for segment in conversation["transcript_segments"]]


def get_start_times(conversation):
    return [segment["start"] for segment in conversation["transcript_segments"]]


def list_task_entries(conversation):
    """Return `(description, completed)` for each entry of the conversation's own task list."""
    return [(item["description"], item["completed"]) for item in conversation["structured"]["action_items"]]


def get_error(response):
    return response.status_code, response.json()["detail"]


async def download_audio(user, conversation):
    """Return the PCM of each audio file of `conversation`."""
    urls = (f"/v1/sync/audio/{conversation['id']}/{file['id']}?format=pcm" for file in conversation["audio_files"])
    return [(await user.get(url)).raise_for_status().content for url in urls]


async def get_source(cluster, user, conversation_id):
    request = GetSourceRequest(owner=user.owner, conversation_id=conversation_id)
    return (await cluster.create_stub(SourceServiceStub).GetSource(request)).source


async def list_tasks(user):
    return (await user.json("GET", "/v1/action-items"))["action_items"]


async def list_memories(user):
    return await user.json("GET", "/v3/memories")


async def list_pushes(cluster, user):
    """Return the current payload of each push that the conversations service has requested for `user`."""
    events_by_id = {event.id: event for event in map(Event.FromString, cluster.spy.published)}
    stub = cluster.create_stub(PushSourceServiceStub, "conversations")
    pushes = []
    for event in events_by_id.values():
        body = PushRequested()
        if event.uid == user.uid and event.body.Unpack(body) and body.publisher == "conversations":
            request = GetPushRequest(owner=user.owner, kind=body.kind, subject_id=body.subject_id)
            pushes.append((await stub.GetPush(request)).push)
    return pushes


async def list_blob_names(cluster, uid):
    prefixes = ("chunks", "playback", "merged", "audio", "overflow")
    return [blob.name for prefix in prefixes for blob in await cluster.blobs.list(f"{prefix}/{uid}/")]


async def list_stored_ids(cluster, uid):
    """Return each conversation id that has a document or a descendant document."""
    paths = await cluster.documents.list_descendants(f"users/{uid}/conversations", 10_000)
    return {path.split("/")[3] for path in paths}


async def export_section(cluster, user, section):
    """Return the streamed export of `section`, joined into one response."""
    export = ExportSectionResponse()
    request = ExportSectionRequest(owner=user.owner, section=section)
    async for reply in cluster.create_stub(AccountDataServiceStub, "conversations").ExportSection(request):
        export.records.extend(reply.records)
        export.files.extend(reply.files)
        export.unreadable += reply.unreadable
    return export
