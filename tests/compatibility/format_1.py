"""Loads the fixtures that `format_1_writer.py` wrote, and compares responses with the ones that it recorded."""

import asyncio
import base64
import json
import tarfile
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from afterword.cli.server.hosting import connect_backend
from afterword.common.settings import SERVICES
from afterword.common.store import Write
from tests.harness.clients import SECRETS, wait_until
from tests.harness.cluster import InProcessCluster

FIXTURES_DIRECTORY = Path(__file__).parent / "fixtures"
PLAINTEXT_WORDS = ("marzipan", "ghent", "lisbon", "cello", "rosin")
"""Words from the fixture's user text."""
DELETED_WORDS = ("zookeeper", "okapi")
"""Words from the conversation that was deleted with `cascade`."""
DELETED_TASK_TEXT = "Return the kayak"
"""Format 1 kept this deleted task's text in its Candidate and in its conversation's list. Format 2 erases it."""


def extract_fixture(backend_name, directory):
    """Extracts the archive, whose `data` becomes the data directory of the `settings` fixture. Returns its manifest."""
    with tarfile.open(FIXTURES_DIRECTORY / f"format_1_{backend_name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return json.loads((directory / "manifest.json").read_text())


async def load_project(settings, dump_path):
    """Writes the dumped documents and blobs to the emulators, and returns each document's new update time."""
    project = msgspec.msgpack.decode(dump_path.read_bytes())
    async with connect_backend(SECRETS | settings) as backend:
        await backend.documents.commit([Write(path, data) for path, data in project["documents"].items()])
        for name, content in project["blobs"].items():
            await backend.blobs.put(name, content)
        return {row.path: row.updated_at for row in await backend.documents.get_many(list(project["documents"]))}


@asynccontextmanager
async def start_cluster_with_paused_sweep(settings, manifest):
    """Starts today's services just after the fixture's last write. Sweeps wait for `cluster.sweep_allowed`."""
    cluster = InProcessCluster(settings)
    start_time = datetime.fromisoformat(manifest["stopped_at"]) + timedelta(minutes=1)
    cluster.advance_clock(seconds=(start_time - cluster.now()).total_seconds())
    cluster.manifest = manifest
    cluster.sweep_allowed = asyncio.Event()

    async def pause_sweep(call):
        if call.name == "documents.list_group_paths":
            await cluster.sweep_allowed.wait()

    cluster.spy.before.append(pause_sweep)
    async with cluster:
        yield cluster


async def run_migration(cluster):
    async def is_first_pass_complete():
        states = await cluster.documents.get_many([f"afterword/encryption_{service}" for service in SERVICES])
        return all(state and state.data["passes_left"] < 2 for state in states)

    cluster.sweep_allowed.set()
    await wait_until(is_first_pass_complete)
    await cluster.wait_until_idle()


def replace_update_times(responses, update_times):
    """A conversation's `updated_at`, and an undated row's, is the store's own time, which a dump cannot restore."""
    for url, body in responses.items():
        if url.startswith("/v1/conversations"):
            for record in body if isinstance(body, list) else [body]:
                if record.get("updated_at"):
                    updated_at = update_times[f"users/ana/conversations/{record['id']}"]
                    record["updated_at"] = updated_at.isoformat().replace("+00:00", "Z")


async def find_response_differences(user, expected_responses):
    differences = []
    for url, expected in expected_responses.items():
        response = await user.get(url)
        assert response.status_code == 200, f"{url}: {response.text}"
        actual = base64.b64encode(response.content).decode() if "/audio/" in url else response.json()
        differences += find_differences(remove_deleted_task(expected), remove_deleted_task(actual), url)
    return differences


def remove_deleted_task(value):
    """Returns a copy of a response or an export without the deleted task's list entry and Candidate."""
    if isinstance(value, dict):
        return {key: remove_deleted_task(member) for key, member in value.items()}
    if isinstance(value, list):
        return [remove_deleted_task(member) for member in value if not _is_deleted_task_record(member)]
    return value


def _is_deleted_task_record(record):
    if not isinstance(record, dict):
        return False
    return (record.get("task_change") or record).get("description") in (DELETED_TASK_TEXT, "[deleted task]")


def find_differences(expected, actual, location):
    """Lists each value of `expected` that `actual` lacks or changes. `actual` may have additional keys."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        members = [(key, value, actual.get(key, ...)) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        members = zip(range(len(expected)), expected, actual, strict=True)
    else:
        return [] if expected == actual else [f"{location}: expected {expected!r:.300}, got {actual!r:.300}"]
    return [
        line
        for key, expected_value, actual_value in members
        for line in find_differences(expected_value, actual_value, f"{location}/{key}")
    ]


def find_words(contents_by_name, words):
    """Returns `(name, word)` for each of `words` that occurs, in any case, in the bytes stored under a name."""
    return [
        (name, word) for name, content in contents_by_name.items() for word in words if word.encode() in content.lower()
    ]


async def read_stored_bytes(cluster):
    """Returns every file of the data directory; or on the emulators, every document and blob of the accounts."""
    if cluster.env.get("AFTERWORD_BACKEND") != "gcp":
        paths = Path(cluster.env["AFTERWORD_DATA"]).rglob("*")
        return {str(path): path.read_bytes() for path in paths if path.is_file() and not path.name.endswith("-shm")}
    collections = ("users", "dev_api_keys", "mcp_api_keys", "task_shares", "shared_conversations")
    paths = [path for name in collections for path in await cluster.documents.list_descendants(name, 10_000)]
    documents = {row.path: msgspec.msgpack.encode(row.data) for row in await cluster.documents.get_many(paths) if row}
    blobs = [blob for prefix in ("ana/", "chunks/") for blob in await cluster.blobs.list(prefix)]
    return documents | {blob.name: await cluster.blobs.get(blob.name) for blob in blobs}
