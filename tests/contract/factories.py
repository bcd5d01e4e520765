"""Populates an account with one record of every type that a route can address."""

from uuid import uuid4

MARKER_WORD = "marzipan"
"""Occurs in the text of every record, and in no generated request."""


def build_segments(*texts):
    return [
        {"text": text, "is_user": True, "start": 10 * index, "end": 10 * index + 8} for index, text in enumerate(texts)
    ]


def build_mutation_headers():
    return {"Idempotency-Key": uuid4().hex, "X-Account-Generation": "0"}


async def populate_account(cluster, user):
    """Create the records, and return a value for each path parameter of the contract."""

    async def create_record(path, body):
        return await user.json("POST", path, body, headers=build_mutation_headers())

    segments = build_segments(f"I love dark {MARKER_WORD}.", f"I will send the {MARKER_WORD} invoice tomorrow.")
    conversation = await create_record("/v1/conversations/from-segments", {"transcript_segments": segments})
    task = await create_record("/v1/action-items", {"description": f"Buy {MARKER_WORD}"})
    goal = await create_record("/v1/goals", {"title": f"Eat less {MARKER_WORD}", "target_value": 5})
    await user.json("PATCH", f"/v1/goals/{goal['id']}/progress?current_value=2")
    work_intent = await create_record("/v1/work-intents", {"origin": "task", "task_id": task["id"]})
    artifact = {
        "logical_key": MARKER_WORD,
        "version": 1,
        "kind": "draft",
        "uri": f"file:///{MARKER_WORD}",
        "content_hash": "0" * 16,
    }
    candidate = {
        "subject_kind": "task",
        "proposed_action": "create",
        "task_change": {"description": f"Wrap the {MARKER_WORD}"},
        "capture_confidence": 0.9,
        "ownership_confidence": 0.9,
        "evidence_refs": [{"kind": "conversation", "id": conversation["id"], "scope": "canonical"}],
        "source_surface": "conversation",
    }
    artifacts_url = f"/v1/workstreams/{work_intent['workstream_id']}/artifacts"
    ids = {
        "conversation_id": conversation["id"],
        "memory_id": (await create_record("/v3/memories", {"content": f"Likes {MARKER_WORD}"}))["id"],
        "action_item_id": task["id"],
        "goal_id": goal["id"],
        "workstream_id": work_intent["workstream_id"],
        "artifact_id": (await create_record(artifacts_url, artifact))["artifact_id"],
        "candidate_id": (await create_record("/v1/candidates", candidate))["candidate_id"],
        "task_id": (await create_record("/v1/staged-tasks", {"description": f"Weigh the {MARKER_WORD}"}))["id"],
        "key_id": (await create_record("/v1/dev/keys", {"name": MARKER_WORD}))["id"],
        "evaluation_id": (await create_record("/v1/what-matters-now/evaluate", {}))["evaluation_id"],
        "folder_id": (await create_record("/v1/folders", {"name": f"About {MARKER_WORD}"}))["id"],
        "person_id": (await create_record("/v1/users/people", {"name": f"Ines {MARKER_WORD}"}))["id"],
        "app_id": f"{user.uid}-app",
        "segment_idx": 0,
        "speaker_id": 0,
        "action_item_idx": 0,
    }
    await cluster.wait_until_idle()
    cluster.advance_clock(hours=1)  # Runs memory maintenance now, so that it cannot change the account later.
    await cluster.wait_until_idle()
    return ids
