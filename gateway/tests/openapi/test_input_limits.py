"""Every count and length in a request has a limit, and exceeding it gives an error that names it."""

import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.gateway.mcp.tools import TOOL_TYPES_BY_NAME
from afterword.gateway.openapi import get_openapi_document, operation, problems, resolve_schema
from afterword.gateway.openapi.json_limits import ValueCounter
from tests.contract import callers
from tests.contract.factories import build_mutation_headers, build_segments

TASKS = "/v1/action-items"
BATCH = "/v1/action-items/batch"
FROM_SEGMENTS = "/v1/conversations/from-segments"
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text('a,[{"\\'),
    lambda children: st.lists(children) | st.dictionaries(st.text('a,[{"\\'), children),
)


def find_unbounded_paths(reference, path):
    schema = resolve_schema(reference)
    types = schema.get("type", [])
    if "string" in types and not schema.keys() & {"maxLength", "enum", "const"}:
        yield path
    if "array" in types and "maxItems" not in schema:
        yield path
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from find_unbounded_paths(schema[keyword], f"{path}.{keyword}")
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for alternative in schema.get(keyword, []):
            yield from find_unbounded_paths(alternative, path)
    for name, member in schema.get("properties", {}).items():
        yield from find_unbounded_paths(member, f"{path}.{name}")


def count_values(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + (sum(map(count_values, value)) or 1) if isinstance(value, list) else 1


def test_no_string_array_or_body_of_any_operation_or_tool_is_unbounded():
    schemas = {name: tool.model_json_schema() for name, tool in TOOL_TYPES_BY_NAME.items()}
    streamed_paths = []
    for path, methods in get_openapi_document()["paths"].items():
        for method, spec in methods.items():
            for parameter in map(resolve_schema, spec.get("parameters", [])):
                schemas[f"{method} {path} {parameter['name']}"] = parameter["schema"]
            if body := spec.get("requestBody"):
                if "x-max-bytes" in body and "x-max-values" in body:
                    schemas[f"{method} {path}"] = body["content"]["application/json"]["schema"]
                else:
                    streamed_paths.append(path)
    assert streamed_paths == ["/v1/users/import"]  # The privacy service limits the file as it reads it.
    assert [path for name, schema in schemas.items() for path in find_unbounded_paths(schema, name)] == []


@given(JSON_VALUES, st.integers(1, 9))
def test_values_are_counted_exactly_wherever_the_chunks_end(value, chunk_size):
    content = json.dumps(value).encode()
    counter = ValueCounter()
    for start in range(0, len(content), chunk_size):
        counter.feed_chunk(content[start : start + chunk_size])
    assert counter.count == count_values(value)


async def test_a_body_over_its_routes_limits_is_never_parsed(ana, monkeypatch):
    parsed_sizes = []
    monkeypatch.setattr(operation, "parse_json", lambda content: parsed_sizes.append(len(content)))
    for url, content, status, limit in [
        (BATCH, b"[" + b",".join([b'{"description":"ab"}'] * 10**6) + b"]", 413, "16777216 bytes"),
        (BATCH, b"[" + b"{}," * 60_000 + b"{}]", 422, "100000 JSON values"),
        (TASKS, b" " * (2 * 2**20 + 1), 413, "2097152 bytes"),
        (TASKS, b'"' * 200_000, 422, "25000 JSON values"),
    ]:
        response = await ana.post(url, content=content)
        assert response.status_code == status and limit in response.text
    assert parsed_sizes == []


async def test_a_field_over_its_limit_is_named_with_the_limit(ana):
    task = {"description": "Call"}
    segments_key = "transcript_segments"
    for url, body, location, limit in [
        (
            FROM_SEGMENTS,
            {segments_key: build_segments("a", "a" * 100_001)},
            [segments_key, 1, "text"],
            "100000 characters",
        ),
        (FROM_SEGMENTS, {segments_key: build_segments("a") * 20_001}, [segments_key], "20000 items"),
        (
            FROM_SEGMENTS,
            {segments_key: build_segments("a"), "session_id": "a" * 201},
            ["client_session_id"],
            "200 characters",
        ),
        (BATCH, [task] * 2001, [], "2000 items"),
        ("/v3/memories", {"content": "Keeps bees", "tags": ["a"] * 1001}, ["tags"], "1000 items"),
        ("/v3/memories", {"content": "Keeps bees", "tags": ["a" * 2049]}, ["tags", 0], "2048 characters"),
        (TASKS, task | {"extra": dict.fromkeys(map(str, range(1001)))}, ["extra"], "1000 properties"),
        (TASKS, task | {"extra": {"k" * 1025: 1}}, ["extra"], "1024 characters"),
        (TASKS, task | {"extra": [0] * 20_001}, ["extra"], "20000 items"),
        (TASKS, task | {"extra": json.loads("[" * 30 + "]" * 30)}, [], "'extra' exceeds the maximum nesting depth"),
    ]:
        response = await ana.post(url, json=body)
        (problem,) = response.json()["detail"]
        assert (response.status_code, problem["loc"]) == (422, ["body", *location]) and limit in problem["msg"]
    (problem,) = (await ana.get(f"{TASKS}/search", params={"query": "a" * 10_001})).json()["detail"]
    assert problem["loc"] == ["query", "query"] and "10000" in problem["msg"]


def test_the_longest_transcript_is_accepted_with_every_key_that_a_client_sends():
    extra = {"id": "s", "speaker": "SPEAKER_00", "speaker_id": 0, "person_id": None, "speaker_name": "Ana"}
    extra |= {"translations": [], "speech_profile_processed": True, "stt_provider": "local"}
    body = {"transcript_segments": [build_segments('She said "yes, [maybe]", ' * 20)[0] | extra] * 20_000}
    content = json.dumps(body).encode()
    counter = ValueCounter()
    counter.feed_chunk(content)
    from_segments = operation.Operation("POST", FROM_SEGMENTS)
    assert len(content) <= from_segments.max_body_bytes and counter.count <= from_segments.max_body_values
    assert from_segments.parse_body(content) == body


@pytest.mark.parametrize(("url", "field"), [(TASKS, "provenance"), ("/v1/candidates", "evidence_refs")])
async def test_a_body_that_is_invalid_everywhere_produces_few_schema_errors(ana, monkeypatch, url, field):
    errors = []
    find_causes = problems._find_causes

    def record_error(error):
        errors.append(error)
        return find_causes(error)

    monkeypatch.setattr(problems, "_find_causes", record_error)
    reference = {"kind": "conversation", "id": "a", "scope": "canonical", "transcript_segment_ids": [1] * 1000}
    response = await ana.post(
        url, json={"description": "Call", field: [reference] * 20}, headers=build_mutation_headers()
    )
    assert response.status_code == 422
    assert [type(error) for error in errors] == [jsonschema_rs.ValidationError]


async def test_the_schema_error_of_a_large_body_does_not_copy_undeclared_values(ana, monkeypatch):
    instances = []
    describe_error = problems._describe_error

    def record_instance(error, location):
        instances.append(error.instance)
        return describe_error(error, location)

    monkeypatch.setattr(problems, "_describe_error", record_instance)
    response = await ana.post(TASKS, json={"padding": "a" * 100_000})
    assert (response.json()["detail"][0]["loc"], instances) == (["body", "description"], [{"padding": None}])


async def test_a_large_valid_body_passes_the_same_unions_as_a_small_one(ana):
    reference = {"kind": "external", "id": "a", "scope": "canonical", "transcript_segment_ids": ["s" * 100] * 50}
    body = {"description": "Call", "due_at": None, "provenance": [reference]}
    assert (await ana.json("POST", TASKS, body))["description"] == "Call"
    response = await ana.post(TASKS, json=body | {"due_at": "soon"})
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", "due_at"])


async def test_the_request_line_and_headers_are_limited(ana):
    for options, status, limit in [
        ({"params": {f"p{index}": "" for index in range(101)}}, 414, "100 parameters"),
        ({"headers": {f"X-{index}": "a" for index in range(101)}}, 431, "100 headers"),
        ({"headers": {"X-Padding": "a" * 70_000}}, 431, "65536 bytes"),
    ]:
        response = await ana.get("/readyz", **options)
        assert response.status_code == status and limit in response.json()["detail"]


async def test_mcp_messages_and_arguments_are_limited(cluster, ana):
    mcp = await callers.create_mcp_client(cluster, ana)
    for name, arguments, expected in [
        ("search_memories", {"query": "a" * 10_001}, "query: String should have at most 10000 characters"),
        ("get_memories", {"categories": ["manual"] * 101}, "at most 100 items"),
    ]:
        error = (await callers.call_json_rpc(mcp, "tools/call", name=name, arguments=arguments))["error"]
        assert error["code"] == -32602 and expected in error["message"]
    response = await mcp.post("/v1/mcp/sse", json={"method": "ping", "id": 1, "params": {"a": [[0] * 15_000] * 2}})
    assert response.status_code == 422 and "25000 JSON values" in response.text


async def test_an_mcp_batch_stops_once_its_replies_are_too_large(cluster, ana, monkeypatch):
    monkeypatch.setattr("afterword.gateway.mcp.server.MAX_BATCH_REPLY_BYTES", 1000)
    mcp = await callers.create_mcp_client(cluster, ana)
    batch = [{"id": index, "method": "tools/list"} for index in range(2)]
    first, second = await mcp.json("POST", "/v1/mcp/sse", batch)
    assert "result" in first and "limit of 1000 bytes" in second["error"]["message"]


async def test_a_reference_that_is_copied_to_every_memory_is_limited_by_its_total_size(cluster, ana):
    body = {"text": None, "artifact_ref": {"a": "a" * 1000}, "memories": [{"content": "Keeps bees"}] * 300}
    integration = await callers.create_integration_client(cluster, ana)
    response = await integration.post("/v2/integrations/ana-app/user/memories", json=body)
    assert response.status_code == 413 and "artifact_ref" in response.json()["detail"]
