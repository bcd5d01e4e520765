"""Reads what an account exports, and what remains of it in the stores."""

import io
import json
import zipfile
from pathlib import Path

from afterword.common.accounts.fence import build_fence_path
from tests.harness.clients import wait_until


async def fetch_export(user):
    """The JSON of `user`'s ZIP export, and its media by name."""
    response = await user.get("/v1/users/export?format=zip")
    assert response.status_code == 200, response.text
    return read_export_archive(response.content)


def read_export_archive(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(files.pop("omi-export.json")), files


def list_differences(left, right, path=""):
    """The paths at which two exports differ, ignoring the order of memories and the details of storage."""
    if isinstance(left, bytes) and path.endswith(".json"):
        left, right = map(json.loads, (left, right))
    is_id_keyed_by_secret = "/task_attention_overrides/" in path and path.endswith(("/id", "/override_id"))
    if is_id_keyed_by_secret or path.endswith("/data_protection_level"):
        return []
    if path == "/0/memories":
        left, right = (sorted(records, key=lambda record: record["id"]) for records in (left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        children = [(key, left.get(key, ...), right.get(key, ...)) for key in left | right]
    elif isinstance(left, list | tuple) and isinstance(right, list | tuple) and len(left) == len(right):
        children = zip(range(len(left)), left, right, strict=True)
    else:
        return [] if left == right else [f"{path}: {left!r:.200} != {right!r:.200}"]
    return [
        difference
        for key, left_child, right_child in children
        for difference in list_differences(left_child, right_child, f"{path}/{key}")
    ]


async def wait_for_wipe(documents, uid, timeout_seconds=60):
    """Returns the receipt."""

    async def find_receipt():
        marker = (await documents.get(build_fence_path(uid))).data
        return marker.get("wipe_status") == "completed" and marker

    return await wait_until(find_receipt, timeout_seconds)


async def list_account_paths(documents, uid):
    """The paths of the user document and its descendants."""
    root = f"users/{uid}"
    return await documents.list_descendants(root, 1000) + ([root] if await documents.get(root) else [])


def find_files_containing(directory, text):
    return [file.name for file in Path(directory).rglob("*") if file.is_file() and text.encode() in file.read_bytes()]
