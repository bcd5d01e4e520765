"""Messages, requests and stored rows for the task tests."""

import json
from datetime import UTC, datetime, timedelta

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.event_pb2 import Event
from afterword.api.common.v1.push_source_service_pb2 import GetPushRequest
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceStub
from afterword.api.tasks.v1 import candidate_pb2
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_USER
from afterword.common.store import build_collection_query
from afterword.tasks.domain.evidence import build_conversation_ref
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import build_task

TASKS_URL = "/v1/action-items"
BASE_TIME = datetime(2025, 3, 1, tzinfo=UTC)
ACCEPTED_FIELDS = {"status": "accepted", "resolved_at": BASE_TIME, "created_at": BASE_TIME, "idempotency_key": "key"}
EVIDENCE = {"kind": "external", "id": "mail-1", "scope": "canonical"}


def build_time(days):
    return BASE_TIME + timedelta(days=days)


def build_iso_time(days):
    return build_time(days).isoformat().replace("+00:00", "Z")


def build_legacy_row(description="Old task", created=0, **fields):
    """Build a task row as Omi's oldest releases wrote it. `created` is in days after `BASE_TIME`."""
    return {
        "description": description,
        "completed": False,
        "created_at": build_time(created),
        "updated_at": build_time(created),
    } | fields


def build_task_message(description="Send the lease", **fields):
    """Build an open, manual ActionItem that was created at `BASE_TIME`."""
    return build_task("t1", 0, BASE_TIME, description=description, **fields)


def build_candidate_message(description="Send the lease", conversation_id="c1", **fields):
    """Build a pending, confident Candidate for a new task, citing segment `s1` of `conversation_id`."""
    candidate = candidate_pb2.Candidate(
        candidate_id="cand1",
        status=candidate_pb2.CANDIDATE_STATUS_PENDING,
        subject_kind=candidate_pb2.CANDIDATE_SUBJECT_KIND_TASK,
        proposed_action=candidate_pb2.CANDIDATE_ACTION_CREATE,
        task_change={"description": description, "owner": TASK_OWNER_USER},
        capture_confidence=0.9,
        ownership_confidence=0.9,
        evidence_refs=[build_conversation_ref(conversation_id, ["s1"])],
        source_surface="conversation",
        created_at=BASE_TIME,
    )
    return replace_fields(candidate, **fields)


async def seed_rows(cluster, collection, rows, uid="ana"):
    await cluster.seed_documents({f"users/{uid}/{collection}/{row_id}": row for row_id, row in rows.items()})


async def set_generation(cluster, generation, uid="ana", **extra):
    row = {"workflow_mode": "read", "account_generation": generation} | extra
    await seed_rows(cluster, "task_intelligence_control", {"state": row}, uid)


async def read_rows(cluster, collection, uid="ana"):
    return {
        row.id: row.data for row in await cluster.decrypted.scan(build_collection_query(f"users/{uid}", collection))
    }


async def read_document_versions(cluster, uid="ana"):
    """Return the version of every document of the account, by path."""
    rows = await cluster.documents.get_many(await cluster.documents.list_descendants(f"users/{uid}", 10_000))
    return {row.path: row.version for row in rows}


def list_published_events(cluster, event_type):
    events = {event.id: event for event in map(Event.FromString, cluster.spy.published)}
    return [
        event_type.FromString(event.body.value) for event in events.values() if event.body.Is(event_type.DESCRIPTOR)
    ]


async def get_push(cluster, user, event):
    request = GetPushRequest(owner=user.owner, kind=event.kind, subject_id=event.subject_id)
    return (await cluster.create_stub(PushSourceServiceStub, "tasks").GetPush(request)).push


async def create_task(user, description="Buy milk", key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return await user.json("POST", TASKS_URL, {"description": description} | fields, headers=headers)


async def list_tasks(user, **params):
    return (await user.json("GET", TASKS_URL, params={"limit": 500} | params))["action_items"]


async def list_descriptions(user, **params):
    return [task["description"] for task in await list_tasks(user, **params)]


async def request_error(user, method, url, json=None, **options):
    """Send a request that is expected to fail, and return its status code and `detail`."""
    response = await user.request(method, url, json=json, **options)
    return response.status_code, response.json()["detail"]


def build_fence_headers(generation=0, key=None):
    return {"X-Account-Generation": str(generation)} | ({"Idempotency-Key": key} if key else {})


def build_proposal(description="Book the dentist", confidence=0.9, **fields):
    return {
        "subject_kind": "task",
        "proposed_action": "create",
        "task_change": {"description": description},
        "capture_confidence": confidence,
        "ownership_confidence": confidence,
        "evidence_refs": [EVIDENCE],
        "source_surface": "desktop",
    } | fields


async def create_candidate(user, body=None, key="k", generation=0):
    return await user.json(
        "POST", "/v1/candidates", body or build_proposal(), headers=build_fence_headers(generation, key)
    )


async def resolve_candidate(user, candidate, verb="accept", generation=0, **body):
    url = f"/v1/candidates/{candidate['candidate_id']}/{verb}"
    return await user.json("POST", url, None if verb == "accept" else body, headers=build_fence_headers(generation))


async def list_candidates(user, **params):
    return (await user.json("GET", "/v1/candidates", params={"limit": 500} | params))["candidates"]


async def export_section(cluster, user, section):
    """Return the decoded records and the count of unreadable rows."""
    responses = cluster.create_stub(AccountDataServiceStub, "tasks").ExportSection(
        ExportSectionRequest(owner=user.owner, section=section)
    )
    pages = [page async for page in responses]
    return [json.loads(record) for page in pages for record in page.records], sum(page.unreadable for page in pages)
