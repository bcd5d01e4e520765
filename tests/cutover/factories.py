"""Stores share links as Omi's backend does."""

import json
from datetime import timedelta

from tests.harness.upstream_capture import UpstreamRecording

SHARE_TOKEN = "0123456789abcdef0123456789abcdef"
SHARED_DESCRIPTION = "Book the hall"


async def seed_shared_conversation(store, redis_client, uid="ana", conversation_id=None, visibility="shared"):
    """Store a conversation that Omi completed a week ago, and return its id."""
    recording = UpstreamRecording(store, uid, conversation_id)
    await recording.start("I like green tea.", age=timedelta(days=7), visibility=visibility)
    await recording.complete("Tea")
    redis_client.set(f"memories-visibility:{recording.id}", uid)
    redis_client.sadd("public-memories", recording.id)
    return recording.id


async def seed_task_share(store, redis_client, token=SHARE_TOKEN, uid="ana", recipient_uids=(), ttl=timedelta(days=2)):
    task = {"description": SHARED_DESCRIPTION, "completed": False, "created_at": store.now(), "updated_at": store.now()}
    await store.seed_documents({f"users/{uid}/action_items/shared-task": task})
    share = {"uid": uid, "display_name": uid.title(), "task_ids": ["shared-task"]}
    redis_client.set(f"task_share:{token}", json.dumps(share), ex=ttl)
    for recipient_uid in recipient_uids:
        redis_client.sadd(f"task_share:{token}:accepted", recipient_uid)
