"""The baseline: three list routes as a conventional monolith serves them.

FastAPI, the synchronous Firestore client, a pydantic model for each row and offset paging. The bearer token is taken
as the uid, and there is one memory origin and no second process, so it does less than Afterword does.
"""

import json
import os
import zlib
from datetime import datetime
from typing import Annotated

from fastapi import Depends, FastAPI, Header
from google.auth.credentials import AnonymousCredentials
from google.cloud import firestore
from pydantic import BaseModel

from afterword.common.crypto import get_cipher

assert os.environ["FIRESTORE_EMULATOR_HOST"].startswith("127."), "the baseline runs on a local emulator only"
database = firestore.Client(os.environ["GOOGLE_CLOUD_PROJECT"], AnonymousCredentials())
app = FastAPI()


class Row(BaseModel, extra="allow"):
    id: str
    created_at: datetime


async def get_uid(authorization: Annotated[str, Header()]):
    return authorization.removeprefix("Bearer ")


Uid = Annotated[str, Depends(get_uid)]


def list_newest_rows(uid, collection, limit, offset):
    query = database.collection("users", uid, collection).order_by("created_at", direction="DESCENDING")
    return [snapshot.to_dict() for snapshot in query.offset(offset).limit(limit).stream()]


@app.get("/v3/memories")
def list_memories(uid: Uid, limit: int, offset: int = 0) -> list[Row]:
    cipher = get_cipher(os.environ["ENCRYPTION_SECRET"], uid)
    rows = list_newest_rows(uid, "memories", limit, offset)
    for row in rows:
        if row["data_protection_level"] == "enhanced":
            row["content"] = cipher.decrypt_text(row["content"])
    return [Row(**row) for row in rows]


@app.get("/v1/action-items")
def list_action_items(uid: Uid, limit: int, offset: int = 0) -> dict[str, list[Row] | bool]:
    rows = list_newest_rows(uid, "action_items", limit + 1, offset)
    return {"action_items": [Row(**row) for row in rows[:limit]], "has_more": len(rows) > limit}


@app.get("/v1/conversations")
def list_conversations(uid: Uid, limit: int, offset: int = 0) -> list[Row]:
    rows = list_newest_rows(uid, "conversations", limit, offset)
    return [
        Row(**row | {"transcript_segments": json.loads(zlib.decompress(row["transcript_segments"]))}) for row in rows
    ]
