"""Writes the fixtures. `generate_fixtures.py` runs it with the format 1 commit on the import path.

Every `afterword`, `tests` and `services` name below is therefore that commit's, and must not follow later renames.
"""

import asyncio
import base64
import json
import logging
import math
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

import msgspec
from services.privacy.tests.accounts import zipped
from services.tasks.tests.planning import fixtures as planning

from afterword.api.conversations.v1.capture_service_pb2 import AddAudioRequest, AddPhotoRequest
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.common.backend import FORMAT_VERSION
from afterword.common.settings import SERVICES
from afterword.conversations.storage.codecs import wav_header
from services.conversations.tests import scenes
from tests.harness import emulators
from tests.harness.world import World

TOP_LEVEL_COLLECTIONS = (
    *("users", "afterword", "shared_conversations", "task_shares", "dev_api_keys", "mcp_api_keys"),
    "push_token_holders",
    *(f"{prefix}_{service}" for prefix in ("jobs", "outbox") for service in SERVICES),
)
BLOB_PREFIXES = ("ana/", "chunks/", "overflow/", "playback/")
TONE = struct.pack("<1600h", *(round(8000 * math.sin(index / 5)) for index in range(1600)))
RECORDING = wav_header(3200) + b"marzipan" * 400


async def create_conversations(cluster, ana):
    """Returns the conversation ids by name."""
    location = {"latitude": 51.05, "longitude": 3.72, "address": "Marzipan Street 4"}
    transcripts = {
        "flat": ["I live in Ghent.", "I will send the marzipan invoice on Friday."],
        "music": ["I play the cello.", "Remind me to buy rosin."],
        "move": ["I live in Lisbon now.", "I love dark marzipan.", "I will book the ferry tomorrow."],
        "hobby": ["I play the trombone.", "I will return the kayak on Monday.", "I will order marzipan on Tuesday."],
        "deleted": ["I am a zookeeper.", "I will feed the okapi tomorrow."],
    }
    ids = {}
    for index, (name, lines) in enumerate(transcripts.items()):
        ids[name] = await scenes.create(ana, *lines, begins=120 * index, geolocation=location)
        await run_maintenance(cluster)
    capture = cluster.stub(CaptureServiceStub)
    for index, name in enumerate(("flat", "music", "move")):
        photo = Photo(id=name, base64=base64.b64encode(b"\xff\xd8 marzipan").decode(), description="A marzipan pig")
        await capture.AddPhoto(AddPhotoRequest(owner=ana.owner, conversation_id=ids[name], photo=photo))
        timestamp = scenes.at(120 * index).timestamp()
        chunk = AddAudioRequest(owner=ana.owner, conversation_id=ids[name], timestamp=timestamp, pcm=TONE)
        await capture.AddAudio(iter([chunk]))
    ids["merged"] = (await scenes.merged(cluster, ana, [ids["flat"], ids["music"]]))["id"]
    await ana.json("PATCH", f"/v1/conversations/{ids['move']}/title", params={"title": "Marzipan by the sea"})
    await ana.json("PATCH", f"/v1/conversations/{ids['move']}/visibility?value=shared")
    await ana.json("DELETE", f"/v1/conversations/{ids['deleted']}?cascade=true")
    return ids


async def import_omi_export(ana):
    """Format 1 stored the profile, people, folders and the whole recording in plaintext."""
    times = dict.fromkeys(("created_at", "updated_at"), scenes.START.isoformat())
    conversation = scenes.row("restored", -3600) | {"transcript_segments": [scenes.said("Old marzipan talk", 0)]}
    export = {
        "profile": {"name": "Ana Marzipan", "job": "Marzipan maker", "time_zone": "Europe/Brussels"},
        "conversations": [conversation | {"folder_id": "f1"}],
        "people": [{"id": "p1", "name": "Ines Marzipan"} | times],
        "folders": [{"id": "f1", "name": "About marzipan", "description": "All marzipan"}],
        "chat_messages": [{"id": "g1", "text": "Any marzipan?", "files": [{"name": "marzipan.pdf"}]} | times],
    }
    files = {"omi-export.json": msgspec.json.encode(export), "media/restored/recording.wav": RECORDING}
    await ana.json("POST", "/v1/users/import", content=zipped(files))


async def edit_memories_and_tasks(ana):
    """Returns the token of a task share."""
    typed_memory = await ana.json("POST", "/v3/memories", {"content": "Bakes with marzipan"})
    await ana.json("PATCH", f"/v3/memories/{typed_memory['id']}", params={"value": "Bakes with green marzipan"})
    (memory_id,) = [memory["id"] for memory in await scenes.memories_of(ana) if "trombone" in memory["content"]]
    await ana.json("DELETE", f"/v3/memories/{memory_id}")
    task_ids = {task["description"]: task["id"] for task in await scenes.tasks_of(ana)}
    await ana.json("DELETE", f"/v1/action-items/{task_ids['Return the kayak']}")
    await ana.json("PATCH", f"/v1/action-items/{task_ids['Buy rosin']}/completed?completed=true")
    await ana.json("PATCH", f"/v1/action-items/{task_ids['Book the ferry']}", {"description": "Book the marzipan boat"})
    typed_task = await ana.json("POST", "/v1/action-items", {"description": "Buy marzipan"})
    await ana.json("POST", "/v1/staged-tasks", {"description": "Perhaps sell marzipan"})
    return (await ana.json("POST", "/v1/action-items/share", {"task_ids": [typed_task["id"]]}))["token"]


async def create_plans(cluster, ana, conversation_id):
    """Returns the URLs of a goal and a workstream."""
    goal = await planning.goal(ana, "Master marzipan", goal_type="numeric", target_value=9, unit="marzipan bars")
    await ana.json("PATCH", f"/v1/goals/{goal['id']}/progress?current_value=3")
    await planning.focus(ana, goal)
    url, receipt = await planning.workstream(ana, "Plan the marzipan shop")
    await planning.note(ana, url, "Called the marzipan agent")
    await ana.json("POST", f"{url}/artifacts", planning.artifact(uri="file:///marzipan"), **planning.keyed())
    checkpoint = {"runtime_id": "r1", "last_event_sequence": 1, "context_summary": "Marzipan so far"}
    await ana.json("PUT", f"{url}/checkpoints/r1", checkpoint, **planning.keyed())
    candidate = {
        "subject_kind": "task",
        "proposed_action": "create",
        "task_change": {"description": "Wrap the marzipan"},
        "capture_confidence": 0.9,
        "ownership_confidence": 0.9,
        "evidence_refs": [planning.cites(conversation_id)],
        "source_surface": "conversation",
    }
    await ana.json("POST", "/v1/candidates", candidate, **planning.keyed("wrap"))
    await planning.respond(ana, (await planning.cards(ana))[0], "later")
    question = planning.question("task", receipt["task_id"], "Still making marzipan?")
    await ana.json("POST", "/v1/chat/deferrals", planning.deferral(ana, question))
    return f"/v1/goals/{goal['id']}", url


async def run_maintenance(cluster):
    await cluster.settle()
    cluster.advance(minutes=11)
    await cluster.settle()


async def record_responses(ana, conversation_ids, share_token, goal_url, workstream_url):
    """Returns `{url: body}`. Binary bodies are base64."""
    urls = [
        *("/v1/conversations", "/v1/conversations/count", "/v3/memories", "/v3/memories/review-queue"),
        *("/v1/action-items", "/v1/candidates", "/v1/staged-tasks", "/v1/goals/all", "/v1/users/profile"),
        *("/v1/mcp/keys", "/v1/dev/keys", f"/v1/action-items/shared/{share_token}"),
        *(f"{goal_url}{suffix}" for suffix in ("/detail", "/progress-events", "/history")),
        *(f"{workstream_url}{suffix}" for suffix in ("", "/events", "/artifacts", "/checkpoints")),
        f"/v1/conversations/{conversation_ids['move']}/shared",
    ]
    for conversation in await ana.json("GET", "/v1/conversations"):
        urls += [f"/v1/conversations/{conversation['id']}{suffix}" for suffix in ("", "/photos", "/recording")]
        urls += [f"/v1/sync/audio/{conversation['id']}/{file['id']}" for file in conversation["audio_files"]]
    responses = {url: (await ana.get(url)).raise_for_status() for url in urls}
    return {
        url: base64.b64encode(response.content).decode() if "/audio/" in url else response.json()
        for url, response in responses.items()
    }


async def create_pending_work(cluster):
    """Kills the services with a merge admitted but not swapped, and with an event still in the outbox."""
    ben = cluster.user("ben")
    source_ids = [await scenes.create(ben, f"Marzipan fragment {index}.", begins=120 * index) for index in range(2)]
    await cluster.settle()
    cluster.probe.fail("documents.commit", "conversation_tombstones")
    cluster.probe.fail("events.publish")
    merge = await ben.json("POST", "/v1/conversations/merge", {"conversation_ids": source_ids, "reprocess": False})
    await scenes.create(ben, "I live in Turin.", "I will sell the marzipan mould tomorrow.", begins=86400)
    for service in SERVICES:
        await cluster.kill(service)
    return merge["result_ids"][0]


async def populate_store(cluster, output_directory):
    ana = cluster.user("ana")
    await import_omi_export(ana)
    conversation_ids = await create_conversations(cluster, ana)
    share_token = await edit_memories_and_tasks(ana)
    plan_urls = await create_plans(cluster, ana, conversation_ids["move"])
    scopes = ["memories:read", "conversations:read", "action_items:read"]
    developer_key = await ana.json("POST", "/v1/dev/keys", {"name": "Marzipan script", "scopes": scopes})
    mcp_key = await ana.json("POST", "/v1/mcp/keys", {"name": "Marzipan assistant"})
    await ana.json("POST", "/v1/users/fcm-token", {"fcm_token": "ana-phone", "time_zone": "Europe/Brussels"})
    await run_maintenance(cluster)
    manifest = {
        "conversation_ids": conversation_ids,
        "developer_key": developer_key["key"],
        "mcp_key": mcp_key["key"],
        "responses": await record_responses(ana, conversation_ids, share_token, *plan_urls),
    }
    for export_format in ("json", "zip"):
        export = (await ana.get(f"/v1/users/export?format={export_format}")).raise_for_status()
        (output_directory / f"export.{export_format}").write_bytes(export.content)
    manifest |= {"pending_merge_id": await create_pending_work(cluster), "stopped_at": cluster.now().isoformat()}
    (output_directory / "manifest.json").write_text(json.dumps(manifest))


async def dump_project(cluster):
    """Returns every document and blob, as MessagePack."""
    paths = [path for name in TOP_LEVEL_COLLECTIONS for path in await cluster.documents.descendants(name, 10_000)]
    blob_names = [blob.name for prefix in BLOB_PREFIXES for blob in await cluster.blobs.list(prefix)]
    documents = {row.path: row.data for row in await cluster.documents.get_many(paths)}
    blobs = {name: await cluster.blobs.get(name) for name in blob_names}
    return msgspec.msgpack.encode({"documents": documents, "blobs": blobs})


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


async def write_fixture(backend_name, fixtures_directory):
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        settings = {"AFTERWORD_DATA": str(directory / "data")}
        if backend_name == "gcp":
            settings |= emulators.cloud_settings(emulators.already_running())
        async with World(settings) as cluster:
            await populate_store(cluster, directory)
            if backend_name == "gcp":
                (directory / "project.msgpack").write_bytes(await dump_project(cluster))
        with tarfile.open(fixtures_directory / f"format_1_{backend_name}.tar.xz", "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name, filter=remove_owner)


if __name__ == "__main__":
    assert FORMAT_VERSION == 1, f"imported format {FORMAT_VERSION}: run generate_fixtures.py instead"
    logging.disable(logging.WARNING)  # `create_pending_work` injects failures.
    for backend_name in ("embedded", "gcp"):
        asyncio.run(write_fixture(backend_name, Path(sys.argv[1])))
