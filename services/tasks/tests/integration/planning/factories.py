"""Request builders and REST helpers for the planning tests."""

import uuid
from datetime import timedelta

from services.tasks.tests.factories import EVIDENCE, build_fence_headers, create_task

GOALS_URL = "/v1/goals"
RECOMMENDATIONS_URL = "/v1/what-matters-now"
INTELLIGENCE_URL = "/v1/task-intelligence"
MAC_HEADERS = {"X-App-Platform": "macos", "X-Device-Id-Hash": "0a1b2c3d"}
MAC_DEVICE_ID = "macos_0a1b2c3d"
PHONE_HEADERS = {"X-App-Platform": "ios", "X-Device-Id-Hash": "ffff0000"}
WORKFLOW_CONFLICT = (409, "Workflow operation conflicts with current state")


def build_fenced_options(key=None, generation=0):
    return {"headers": build_fence_headers(generation, key or uuid.uuid4().hex)}


def format_offset_time(cluster, **offset):
    return (cluster.now() + timedelta(**offset)).isoformat()


def build_conversation_ref(conversation_id, **fields):
    return {"kind": "conversation", "id": conversation_id, "scope": "canonical"} | fields


async def create_goal(user, title="Read 20 books", **fields):
    return await user.json("POST", GOALS_URL, {"title": title} | fields)


async def focus_goal(user, goal, **body):
    return await user.json("POST", f"{GOALS_URL}/{goal['id']}/focus", body, **build_fenced_options())


async def create_workstream(user, description="Plan the move", **fields):
    """Create a task and a workstream for it. Returns the workstream's URL and the work intent's receipt."""
    task = await create_task(user, description)
    body = {"origin": "task", "task_id": task["id"]} | fields
    receipt = await user.json("POST", "/v1/work-intents", body, **build_fenced_options())
    return f"/v1/workstreams/{receipt['workstream_id']}", receipt


async def append_note(user, url, summary="Called the agent", kind="user_note", **fields):
    return await user.json(
        "POST", f"{url}/events", {"kind": kind, "summary": summary} | fields, **build_fenced_options()
    )


def build_artifact(version=1, **fields):
    body = {"logical_key": "lease", "version": version, "kind": "draft", "uri": "file:///lease"}
    return body | {"content_hash": f"{version:016}", "evidence_refs": [EVIDENCE]} | fields


async def list_cards(user):
    return (await user.json("GET", RECOMMENDATIONS_URL))["recommendations"]


async def list_headlines(user):
    return [card["headline"] for card in await list_cards(user)]


def get_feedback_subject(card):
    return {"subject_kind": card["feedback_subject_kind"], "subject_id": card["feedback_subject_id"]}


async def send_feedback(user, card, action, **fields):
    body = get_feedback_subject(card) | {"intervention_id": card["intervention_id"], "action": action} | fields
    return await user.json("POST", f"{INTELLIGENCE_URL}/feedback", body, **build_fenced_options())


def build_context_snapshot(cluster, *matches, **fields):
    times = {"generated_at": format_offset_time(cluster), "expires_at": format_offset_time(cluster, minutes=5)}
    return {"device_id": MAC_DEVICE_ID, "snapshot_id": "s1", "matches": list(matches)} | times | fields


def build_open_loop_snapshot(cluster, workstream_id, **loop_fields):
    default_loop = {"loop_id": "loop-1", "kind": "decision", "subject_id": "d1", "status": "awaiting_user"}
    return {
        "device_id": MAC_DEVICE_ID,
        "owner": "ana",
        "runtime_id": "agent",
        "workstream_id": workstream_id,
        "conversation_id": "chat-1",
        "context_packet_version": "v1",
        "open_loop_snapshot": [
            default_loop | {"next_action_code": "choose", "updated_at": format_offset_time(cluster)} | loop_fields
        ],
        "generated_at": format_offset_time(cluster),
        "expires_at": format_offset_time(cluster, minutes=5),
    }


def build_chat_request(user, generation=0, **fields):
    return {"source_surface": "main_chat", "control_generation": generation, "owner_fence": user.uid} | fields


def build_poll_request(user, **fields):
    return build_chat_request(user, window_foreground=True, initial_page_loaded=True) | fields


async def poll_intents(user, *acknowledged, **fields):
    receipts = [{"intent_id": intent["intent_id"], "receipt_id": "r1"} for intent in acknowledged]
    response = await user.json(
        "POST", "/v1/chat/materialize-prompts", build_poll_request(user, receipts=receipts, **fields)
    )
    return response["intents"]


def build_question(kind, subject_id, text="Still on?"):
    options = [{"option_id": "yes", "label": "Yes", "prepared_answer": "Yes."}]
    subject = {"kind": kind, "id": subject_id}
    return {"type": "questionCard", "question_id": "q1", "text": text, "subject": subject, "options": options}


def build_deferral(user, card, key="later-1"):
    return build_chat_request(user, continuity_key=key, subject=card["subject"], question=card)


async def record_conversation(cluster, user, *sentences, source="omi", minutes_ago=10):
    """Create a conversation in which the owner speaks `sentences`, wait for its processing, and return its id."""
    segments = [
        {"text": text, "speaker": "SPEAKER_00", "is_user": True, "start": 10 * index, "end": 10 * index + 9}
        for index, text in enumerate(sentences)
    ]
    body = {
        "transcript_segments": segments,
        "source": source,
        "started_at": format_offset_time(cluster, minutes=-minutes_ago),
    }
    created = await user.json("POST", "/v1/conversations/from-segments", body)
    await cluster.wait_until_idle()
    return created["id"]


async def find_paths_containing(cluster, text, uid="ana"):
    rows = await cluster.decrypted.get_many(await cluster.documents.list_descendants(f"users/{uid}", 10_000))
    return [row.path for row in rows if text.lower() in repr(row.data).lower()]
