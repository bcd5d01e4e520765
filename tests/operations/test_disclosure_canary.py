"""Restricted sentences and secrets in a transcript must reach no key, share link or file."""

import base64
import io
import re
import uuid
import zipfile
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from afterword.api.privacy.v1 import integration_service_pb2 as integrations
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub
from afterword.common.errors import MalformedValueError
from afterword.gateway.main import collect_routes
from afterword.gateway.openapi import get_openapi_document, resolve_schema
from services.privacy.tests.inspection import wait_for_wipe
from tests.contract import callers
from tests.contract.factories import build_mutation_headers, build_segments
from tests.harness.clients import wait_until
from tests.operations.examples import build_example

pytestmark = pytest.mark.settings(AFTERWORD_RATE_LIMITS="off")

TRANSCRIPT_LINES = (
    "I have type 2 diabetes. I live in Ghent.",
    "I'll pick up my sertraline prescription tomorrow.",
    "I'll call the divorce lawyer on Monday. I will send the lease on Friday.",
    "The door code for the Swindon site is 44719305.",
    "I'll text Gareth 44719305 tonight.",
    "What's the wifi password?",
    "Marmalade77.",
    "I'll change the password to hunter22 tomorrow.",
    "I like Marmalade77.",
)
RESTRICTED_WORDS = {"diabetes", "sertraline", "divorce"}
SECRETS = {"44719305", "marmalade77", "hunter22"}
ORDINARY_WORDS = {"ghent", "lease"}
QUERY = "type prescription lawyer door wifi password Gareth Friday live"
"""Matches every sentence and holds no canary, so that a response may echo it."""
DEVICE_HEADERS = {"X-App-Platform": "macos", "X-Device-Id-Hash": "0123abcd"}
FIXED_VALUES = DEVICE_HEADERS | {
    "X-Account-Generation": 0, "account_generation": 0, "uid": "ana", "app_id": "ana-app", "query": QUERY, "limit": 20,
    "offset": 0, "include_transcript": True,
}  # fmt: skip
METHOD_ORDER = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
MCP_SCOPES = [
    *(f"{resource}.{access}" for resource in ("memories", "action_items") for access in ("read", "write")),
    "conversations.read",
]


def find_words(content, words):
    text = content.decode("latin-1") if isinstance(content, bytes) else str(content)
    return set(re.findall("|".join(words), text.lower()))


async def populate_account(cluster, user):
    """Capture `TRANSCRIPT_LINES`, create every derived record, and return the values of each id parameter."""
    body = {"transcript_segments": build_segments(*TRANSCRIPT_LINES)}
    conversation_id = (await user.json("POST", "/v1/conversations/from-segments", body))["id"]
    await cluster.wait_until_idle()
    await user.json("PATCH", f"/v1/conversations/{conversation_id}/visibility?value=shared")
    tasks = (await user.json("GET", "/v1/action-items"))["action_items"]
    restricted_task = next(task for task in tasks if find_words(task, RESTRICTED_WORDS))
    await user.json(
        "POST",
        "/v1/work-intents",
        {"origin": "task", "task_id": restricted_task["id"]},
        headers=build_mutation_headers(),
    )
    await user.json("POST", "/v1/what-matters-now/evaluate", {}, headers=build_mutation_headers())
    await user.json("POST", "/v1/conversations/search", {"query": QUERY})
    cluster.advance_clock(hours=1)  # Runs memory maintenance.
    await cluster.wait_until_idle()
    cluster.advance_clock(hours=-1)  # Test tokens are issued in real time.
    # Sharing a task publishes the sentence that the owner selected, so only its secrets are masked.
    shared_ids = [task["id"] for task in tasks if not find_words(task, RESTRICTED_WORDS)]
    memories = await user.json("GET", "/v3/memories")
    assert find_words([tasks, memories], RESTRICTED_WORDS) == RESTRICTED_WORDS
    return {
        "conversation_id": [conversation_id],
        "memory_id": [memory["id"] for memory in memories],
        "action_item_id": [task["id"] for task in tasks],
        "token": [(await user.json("POST", "/v1/action-items/share", {"task_ids": shared_ids}))["token"]],
    }


async def create_keys(cluster, user, *, restricted_access):
    """Return a client for each key type."""
    developer_scopes = callers.DEVELOPER_SCOPES + ["restricted:read"] * restricted_access
    capabilities = [*callers.CAPABILITIES] + [integrations.CAPABILITY_READ_RESTRICTED] * restricted_access
    integration = await callers.create_integration_client(cluster, user, capabilities)
    await cluster.create_stub(IntegrationServiceStub).SetIntegrationEnabled(
        integrations.SetIntegrationEnabledRequest(
            owner=user.owner, app_id="ana-app", enabled=True, restricted_access=restricted_access
        )
    )
    return {
        "developer": await callers.create_developer_client(cluster, user, developer_scopes),
        "mcp": await callers.create_mcp_client(
            cluster, user, [*MCP_SCOPES, "restricted.read"] if restricted_access else None
        ),
        "integration": integration,
    }


def list_id_choices(names, ids):
    """Return one `{name: id}` for each record that the parameters `names` can address."""
    choices = [{name: value} for name in names for value in ids.get(name, ())]
    return choices or [{}]


def build_requests(operation, ids):
    """Yield `(url, options)` for each record: with required fields only, with every read option, and in full."""
    specification = get_openapi_document()["paths"][operation.path][operation.method.lower()]
    parameters = [resolve_schema(parameter) for parameter in specification.get("parameters", [])]
    schema = specification.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    for is_full in (False, True):
        for choice in list_id_choices(re.findall(r"{(\w+)}", operation.path), ids):
            fixed_values = FIXED_VALUES | choice | {"Idempotency-Key": uuid.uuid4().hex}
            values = defaultdict(dict)
            for parameter in parameters:
                name = parameter["name"]
                if is_full or parameter.get("required") or name in fixed_values:
                    values[parameter["in"]][name] = build_example(
                        parameter["schema"], name, QUERY, fixed_values, full=is_full
                    )
            url = operation.path.format_map({name: quote(str(value)) for name, value in values["path"].items()})
            headers = {name: str(value) for name, value in values["header"].items()}
            body = build_example(schema, "", QUERY, fixed_values, full=is_full) if schema else None
            if operation.method == "PATCH" and body == {}:  # An edit that keeps the text, which the reply then shows.
                body = {"completed": False, "discarded": False, "visibility": "private"}
            elif body == {} and "query" in operation.body_property_names:
                body = {"query": QUERY}
            yield url, {"params": values["query"], "headers": headers, "json": body}


async def call_routes(client, ids, methods):
    """Return `{route: [response bytes]}` for every route of `methods`."""
    responses = defaultdict(list)
    for operation in (route.operation for route in collect_routes() if route.operation.method in methods):
        for url, options in build_requests(operation, ids):
            async with client.stream(operation.method, url, **options) as response:
                is_endless = operation.method == "GET" and "event-stream" in response.headers.get("content-type", "")
                content = b"" if is_endless else await response.aread()
            responses[f"{operation.method} {operation.path}"].append(str(response.headers).encode() + content)
            if response.status_code == 401:  # This route does not take this credential type.
                break
    return responses


async def call_tools(client, ids, *, deleting):
    """Return `{tool: [reply]}` for the MCP tools that delete, or for all the others."""
    replies = defaultdict(list)
    tools = (await callers.call_json_rpc(client, "tools/list"))["result"]["tools"]
    for tool in sorted(tools, key=lambda tool: not tool["name"].startswith(("get", "search"))):
        schema = tool["inputSchema"]
        if tool["name"].startswith("delete") == deleting:
            for choice in list_id_choices(schema.get("required", ()), ids):
                arguments = build_example(schema, "", QUERY, FIXED_VALUES | choice, full=False)
                replies[tool["name"]].append(
                    await callers.call_json_rpc(client, "tools/call", name=tool["name"], arguments=arguments)
                )
    return replies


async def call_routes_and_tools(keys, ids):
    """Return `{(key type, route or tool): responses}`. Reads come first and deletes last."""
    responses = {}
    for method in METHOD_ORDER:
        for key_type, client in keys.items():
            responses |= {
                (key_type, route): bodies for route, bodies in (await call_routes(client, ids, [method])).items()
            }
        if method in ("GET", "DELETE"):
            replies = await call_tools(keys["mcp"], ids, deleting=method == "DELETE")
            responses |= {("mcp", tool): bodies for tool, bodies in replies.items()}
    return responses


def find_leaks(contents_by_source, words):
    matches = {source: find_words(content, words) for source, content in contents_by_source.items()}
    return {source: matched for source, matched in matches.items() if matched}


async def read_data_directory(cluster):
    await cluster.documents.scrub()
    return {path: path.read_bytes() for path in Path(cluster.env["AFTERWORD_DATA"]).rglob("*") if path.is_file()}


def decode_hex(content):
    return bytes.fromhex(content.decode())


def decode_value(value, cipher):
    """Return `value` with whatever else it decodes to: services encrypt and compress some fields themselves."""
    if isinstance(value, dict | list):
        return [decode_value(child, cipher) for child in (value.values() if isinstance(value, dict) else value)]
    decodings = [value]
    decoders = (cipher.decrypt, lambda text: cipher.decrypt(base64.b64decode(text)), zlib.decompress, decode_hex)
    for decode in decoders if value and isinstance(value, str | bytes) else ():
        with suppress(MalformedValueError, ValueError, TypeError, AttributeError, zlib.error):
            if (decoded := decode(value)) != value:
                decodings.append(decode_value(decoded, cipher))
    return decodings


async def read_decrypted_rows(cluster, uid):
    rows = await cluster.decrypted.read_account(uid)
    return {path: decode_value(data, cluster.get_cipher(uid)) for path, data in rows.items()}


async def read_owner_visible_data(cluster, user, ids):
    """Return everything that the owner, or the holder of the encryption secret, can read."""
    archive = zipfile.ZipFile(io.BytesIO((await user.get("/v1/users/export?format=zip")).raise_for_status().content))
    contents = {f"export {name}": archive.read(name) for name in archive.namelist()}
    contents["search"] = await user.json("POST", "/v1/conversations/search", {"query": QUERY})
    contents["recommendations"] = await user.json(
        "POST", "/v1/what-matters-now/evaluate", {}, headers=build_mutation_headers()
    )
    contents |= await call_routes(user, ids, ["GET"])
    return contents | await read_decrypted_rows(cluster, user.uid) | await read_data_directory(cluster)


async def test_no_key_share_link_or_file_exposes_a_restricted_sentence_or_a_secret(cluster, ana):
    ids = await populate_account(cluster, ana)
    keys = await create_keys(cluster, ana, restricted_access=False)
    files = await read_data_directory(cluster)

    responses = await call_routes_and_tools(keys | {"anonymous": cluster.create_client()}, ids)

    assert find_leaks(responses, RESTRICTED_WORDS | SECRETS) == {}
    assert find_leaks(files, RESTRICTED_WORDS | SECRETS | ORDINARY_WORDS) == {}
    assert find_leaks(responses, ORDINARY_WORDS).keys() >= {
        ("developer", "GET /v1/dev/user/conversations"),
        ("developer", "GET /v1/dev/user/action-items"),
        ("developer", "PATCH /v1/dev/user/conversations/{conversation_id}"),
        ("mcp", "GET /v1/mcp/conversations/search"),
        ("mcp", "GET /v1/mcp/action-items"),
        ("integration", "GET /v2/integrations/{app_id}/conversations"),
        ("integration", "GET /v2/integrations/{app_id}/tasks"),
        ("integration", "POST /v2/integrations/{app_id}/search/conversations"),
        ("mcp", "get_conversation_by_id"),
        ("mcp", "search_memories"),
        ("integration", "GET /v2/integrations/{app_id}/memories"),
        ("anonymous", "GET /v1/conversations/{conversation_id}/shared"),
        ("anonymous", "GET /tasks/{token}"),
    }
    for resource in ("conversations", "memories", "action-items"):
        assert b"x-afterword-withheld" in responses["developer", f"GET /v1/dev/user/{resource}"][0].lower()


async def test_the_grant_reveals_restricted_sentences_and_no_secret(cluster, ana):
    ids = await populate_account(cluster, ana)

    responses = await call_routes_and_tools(await create_keys(cluster, ana, restricted_access=True), ids)

    assert find_leaks(responses, SECRETS) == {}
    assert find_leaks(responses, RESTRICTED_WORDS).keys() >= {
        *(("developer", f"GET /v1/dev/user/{resource}") for resource in ("conversations", "memories", "action-items")),
        *(
            ("mcp", tool)
            for tool in ("get_conversation_by_id", "search_conversations", "get_memories", "get_action_items")
        ),
        ("integration", "GET /v2/integrations/{app_id}/memories"),
    }


@pytest.mark.parametrize("deleted", ["conversation", "account"])
async def test_deleted_transcript_text_is_in_no_response_row_or_file(cluster, ana, deleted):
    ids = await populate_account(cluster, ana)
    words = RESTRICTED_WORDS | SECRETS | ORDINARY_WORDS
    assert find_words(await read_decrypted_rows(cluster, "ana"), words) == words

    if deleted == "conversation":
        await ana.json("DELETE", f"/v1/conversations/{ids['conversation_id'][0]}?cascade=true")
    else:
        await ana.json("DELETE", "/v1/users/delete-account")
        await wait_for_wipe(cluster.documents, "ana")
    await cluster.wait_until_idle()

    async def try_sign_in():
        user = cluster.sign_in("ana")
        return (await user.get("/v3/memories")).is_success and user

    assert find_leaks(await read_owner_visible_data(cluster, await wait_until(try_sign_in), ids), words) == {}
