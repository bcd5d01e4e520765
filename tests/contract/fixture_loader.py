"""Loads the JSON fixtures of Omi's stored rows."""

import base64
import json
from datetime import datetime
from pathlib import Path


def _decode_tagged_value(node):
    match node.get("$type"):
        case "bytes":
            return base64.b64decode(node["base64"])
        case "timestamp":
            return datetime.fromisoformat(node["value"])
    return node


def load_fixture(name):
    """Return `fixtures/{name}.json`, with `$type` objects decoded to bytes and datetimes."""
    return json.loads(
        (Path(__file__).parent / "fixtures" / f"{name}.json").read_bytes(), object_hook=_decode_tagged_value
    )
