"""A canary phrase is sent to every route, in valid and invalid requests, and must reach no telemetry or event."""

import json
import signal
import sqlite3
import uuid
from collections import defaultdict
from contextlib import closing
from urllib.parse import quote

import pytest

from afterword.api.privacy.v1 import integration_service_pb2 as integrations
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub
from afterword.gateway.main import collect_routes
from afterword.gateway.openapi import get_openapi_document, resolve_schema
from tests.contract.callers import CAPABILITIES, DEVELOPER_SCOPES
from tests.harness.clients import wait_until
from tests.harness.collector import Collector
from tests.harness.process_cluster import ProcessCluster
from tests.operations.examples import build_example
from tests.operations.factories import build_conversation, has_memory_and_task

CANARY_WORD = "xanthocanary"
CANARY_PHRASE = f"my {CANARY_WORD} sings"
DEVICE_HEADERS = {"X-App-Platform": "macos", "X-Device-Id-Hash": "0123abcd"}
FIXED_VALUES = {
    "X-Account-Generation": 0, "account_generation": 0, "control_generation": 0, "device_id": "macos_0123abcd",
    "uid": "ana", "app_id": "canary-app", "segment_idx": 0, "action_item_idx": 0, "speaker_id": 0,
    "assign_type": "is_user", "time_zone": "UTC", "language": "en", "target_level": "enhanced",
}  # fmt: skip
# Every event is first a row of an outbox, so this trigger copies every event and every job.
CAPTURE_TRIGGER_SQL = """
CREATE TABLE captured (body BLOB);
CREATE TRIGGER capture AFTER INSERT ON documents WHEN new.collection GLOB 'outbox_*' OR new.collection GLOB 'jobs_*'
BEGIN INSERT INTO captured VALUES (new.body); END
"""


async def create_resource(ana, name):
    """Create a resource that contains the phrase, and return its value for the id parameter `name`, or None."""

    async def post_resource(url, body, key="id"):
        headers = {"Idempotency-Key": uuid.uuid4().hex, "X-Account-Generation": "0"}
        return (await ana.json("POST", url, body, headers=headers))[key]

    text = f"{CANARY_PHRASE} {uuid.uuid4().hex[:6]}"
    match name:
        case "conversation_id":
            return await post_resource("/v1/conversations/from-segments", build_conversation(CANARY_WORD))
        case "memory_id":
            return await post_resource("/v3/memories", {"content": text})
        case "action_item_id" | "task_id":
            return await post_resource("/v1/action-items", {"description": text})
        case "folder_id" | "person_id":
            return await post_resource("/v1/folders" if name == "folder_id" else "/v1/users/people", {"name": text})
        case "goal_id":
            return await post_resource("/v1/goals", {"title": text, "target_value": 5})
        case "workstream_id":
            return await post_resource(
                "/v1/work-intents", {"origin": "task", "task_id": await create_resource(ana, "task_id")}, name
            )
        case "candidate_id":
            evidence = [{"kind": "external", "id": "note", "scope": "canonical"}]
            proposal = {"capture_confidence": 1, "ownership_confidence": 1, "source_surface": "desktop"}
            proposal |= {"subject_kind": "task", "proposed_action": "create"}
            return await post_resource(
                "/v1/candidates", proposal | {"evidence_refs": evidence, "task_change": {"description": text}}, name
            )
        case "token":
            return await post_resource(
                "/v1/action-items/share", {"task_ids": [await create_resource(ana, "task_id")]}, name
            )
        case "conversation_ids" | "memory_ids" | "task_ids":
            return [await create_resource(ana, name.removesuffix("s")) for _ in range(2)]
    return None


async def create_clients(cluster, ana):
    developer_key = (await ana.json("POST", "/v1/dev/keys", {"name": CANARY_PHRASE, "scopes": DEVELOPER_SCOPES}))["key"]
    mcp_key = (await ana.json("POST", "/v1/mcp/keys", {"name": CANARY_PHRASE}))["key"]
    stub = cluster.create_stub(IntegrationServiceStub)
    app_id = FIXED_VALUES["app_id"]
    app = await stub.RegisterIntegration(
        integrations.RegisterIntegrationRequest(app_id=app_id, capabilities=CAPABILITIES)
    )
    await stub.SetIntegrationEnabled(
        integrations.SetIntegrationEnabledRequest(owner=ana.owner, app_id=app_id, enabled=True)
    )
    keys = {"developerApiKey": developer_key, "mcpApiKey": mcp_key, "mcpBearer": mcp_key, "integrationBearer": app.key}
    return defaultdict(
        lambda: ana, {scheme: cluster.create_client(key, **DEVICE_HEADERS) for scheme, key in keys.items()}
    )


async def generate_requests(ana, operation, resource_ids):
    """Yield `(url, options)` for `operation`: minimal, full, with the phrase as every id, and malformed.

    `resource_ids` caches the ids of created resources between calls.
    """
    specification = get_openapi_document()["paths"][operation.path][operation.method.lower()]
    parameters = [resolve_schema(parameter) for parameter in specification.get("parameters", [])]
    schema = specification.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    names = [parameter["name"] for parameter in parameters if parameter["in"] == "path"]
    names += resolve_schema(schema).get("required", []) if schema else []
    for full in (False, True):
        for name in names:
            if name not in resource_ids and (resource_id := await create_resource(ana, name)):
                resource_ids[name] = resource_id
        fixed_values = FIXED_VALUES | DEVICE_HEADERS | resource_ids
        fixed_values["Idempotency-Key"] = f"{CANARY_PHRASE} {uuid.uuid4().hex}"
        values = defaultdict(dict)
        for parameter in parameters:
            if full or parameter.get("required"):
                values[parameter["in"]][parameter["name"]] = build_example(
                    parameter["schema"], parameter["name"], CANARY_PHRASE, fixed_values, full=full
                )
        url = operation.path.format_map({name: quote(str(value)) for name, value in values["path"].items()})
        request = {"params": values["query"], "headers": {name: str(value) for name, value in values["header"].items()}}
        request["json"] = build_example(schema, "", CANARY_PHRASE, fixed_values, full=full) if schema else None
        yield url, request
        if operation.method in ("POST", "DELETE"):  # The request may have consumed the resources.
            for name in names:
                resource_ids.pop(name, None)
    yield operation.path.format_map(defaultdict(lambda: quote(CANARY_PHRASE))), request
    yield (
        url,
        {
            "params": dict.fromkeys([CANARY_PHRASE, *values["query"]], CANARY_PHRASE),
            "content": f'{{"{CANARY_PHRASE}": {CANARY_PHRASE}',
        },
    )
    yield (
        url,
        {
            "headers": {
                "Authorization": f"Bearer {CANARY_WORD}",
                "traceparent": CANARY_PHRASE,
                "baggage": f"said={CANARY_WORD}",
            }
        },
    )


@pytest.mark.timeout(600)
async def test_a_phrase_sent_through_every_route_reaches_no_log_span_metric_or_event(
    settings, tmp_path, record_property
):
    operations = sorted(
        (route.operation for route in collect_routes()), key=lambda operation: "delete-account" in operation.path
    )
    statuses = defaultdict(set)
    resource_ids = {}
    with Collector() as collector:
        settings |= collector.settings | {"AFTERWORD_LOG_LEVEL": "DEBUG"}
        async with ProcessCluster(settings, tmp_path / "log") as cluster:
            with closing(sqlite3.connect(tmp_path / "data/documents.db", timeout=30)) as database:
                database.executescript(CAPTURE_TRIGGER_SQL)
            ana = cluster.sign_in(**DEVICE_HEADERS)
            clients = await create_clients(cluster, ana)
            await create_resource(ana, "conversation_id")
            await wait_until(lambda: has_memory_and_task(ana, CANARY_WORD), 90)
            tools = await clients["mcpBearer"].json(
                "POST", "/v1/mcp/sse", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            )
            for tool in tools["result"]["tools"]:
                arguments = build_example(tool["inputSchema"], "", CANARY_PHRASE, {}, full=False)
                for call in ({"name": tool["name"], "arguments": arguments}, {"name": CANARY_PHRASE}, CANARY_PHRASE):
                    body = {"jsonrpc": "2.0", "id": CANARY_PHRASE, "method": "tools/call", "params": call}
                    await clients["mcpBearer"].post("/v1/mcp/sse", json=body)
            for operation in operations:
                async for url, request in generate_requests(ana, operation, resource_ids):
                    async with clients[operation.scheme].stream(operation.method, url, **request) as response:
                        statuses[f"{operation.method} {operation.path}"].add(response.status_code)
            assert cluster.kill(signal_number=signal.SIGTERM) == [0]
    with closing(sqlite3.connect(tmp_path / "data/documents.db")) as database:
        captured_bodies = [body for (body,) in database.execute("SELECT body FROM captured")]

    accepted_routes = [route for route, route_statuses in statuses.items() if min(route_statuses) < 300]
    record_property("routes", f"{len(accepted_routes)} of {len(statuses)} accepted a request")
    assert len(accepted_routes) > 0.8 * len(statuses), {
        route: route_statuses for route, route_statuses in statuses.items() if route not in accepted_routes
    }
    assert {span.name for _, span in collector.list_spans()} >= set(statuses)
    assert len(captured_bodies) > 100 and collector.list_metrics()

    lines = (tmp_path / "log").read_text().lower().splitlines()
    assert [line for line in lines if CANARY_WORD in line] == []
    assert [body for body in captured_bodies if CANARY_WORD.encode() in body.lower()] == []
    assert CANARY_WORD.encode() not in collector.serialize_requests().lower()
    assert [json.loads(line) for line in lines if '"severity":"error"' in line] == []
