"""Requests for every route family, through REST, gRPC and MCP.

An operation is a function that sends one request. It returns a second function, which counts the response's items, so
that decoding is excluded from the measured time. A callable path, body or field is evaluated for each request.
"""

import json
from datetime import timedelta
from functools import partial
from urllib.parse import quote

import grpc

from afterword.api.common.v1.owner_pb2 import SURFACE_APP
from afterword.api.conversations.v1.conversation_service_pb2 import ListConversationsRequest
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.api.tasks.v1.action_item_service_pb2 import ListActionItemsRequest
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.common.tokens import Signer
from bench.accounts import AccountGenerator
from bench.measurement import RestClient, issue_token

TOP_LEVEL = ""
"""The `items_key` of a response whose body is the list itself."""


def build_operations(cluster, uid, ids):
    """Return `{name: operation}`. `ids` has the row ids of each collection; edits and deletes consume them."""
    client = RestClient(cluster.url, issue_token(uid))
    generator = AccountGenerator(uid, seed=cluster.url)
    developer_client = _create_key_client(cluster, client, "dev")
    mcp_client = _create_key_client(cluster, client, "mcp")
    generate_query = partial(generator.generate_sentence, 3)
    return {
        **_build_app_operations(client, generator, ids),
        "REST developer: memories": _build_rest_operation(
            developer_client, "GET", "/v1/dev/user/memories?limit=100", items_key=TOP_LEVEL
        ),
        **_build_grpc_operations(cluster, uid, generate_query),
        "MCP get_memories": _build_mcp_operation(mcp_client, "get_memories", "memories"),
        "MCP search_memories": _build_mcp_operation(mcp_client, "search_memories", "memories", query=generate_query),
        "MCP get_action_items": _build_mcp_operation(mcp_client, "get_action_items", "action_items"),
    }


def _create_key_client(cluster, app_client, key_type):
    key = app_client.request_json("POST", f"/v1/{key_type}/keys", {"name": "bench"})["key"]
    return RestClient(cluster.url, key)


def _build_app_operations(client, generator, ids):
    generate_phrase = partial(generator.generate_sentence, 3)

    def build_read(path, items_key=None):
        return _build_rest_operation(client, "GET", path, items_key=items_key)

    def build_search(path, items_key):
        return build_read(lambda: f"{path}?limit=10&query={quote(generate_phrase())}", items_key)

    def build_write(method, path, body=None):
        return _build_rest_operation(client, method, path, body)

    def pop_memory_path():
        return f"/v3/memories/{ids['memories'].pop()}"

    def pop_task_path():
        return f"/v1/action-items/{ids['action_items'].pop()}"

    def generate_conversation():
        text = f"I will call the plumber about {generate_phrase()}."
        commitment = {"text": text, "is_user": True, "start": 99, "end": 100}
        return {"transcript_segments": [*generator.generate_segments(10), commitment]}

    return {
        "REST memories: list": build_read("/v3/memories?limit=100", TOP_LEVEL),
        "REST memories: search": build_search("/memory/vector/search", "items"),
        "REST memories: create": build_write(
            "POST", "/v3/memories", lambda: {"content": generator.generate_sentence()}
        ),
        "REST memories: edit": build_write("PATCH", pop_memory_path, lambda: {"value": generate_phrase()}),
        "REST memories: delete": build_write("DELETE", pop_memory_path),
        "REST graph": build_read("/v1/knowledge-graph"),
        "REST tasks: list": build_read("/v1/action-items?limit=50", "action_items"),
        "REST tasks: search": build_search("/v1/action-items/search", "action_items"),
        "REST tasks: create": build_write("POST", "/v1/action-items", lambda: {"description": generate_phrase()}),
        "REST tasks: edit": build_write("PATCH", pop_task_path, {"completed": True}),
        "REST conversations: list": build_read("/v1/conversations?limit=50", TOP_LEVEL),
        "REST conversations: detail": build_read(f"/v1/conversations/{ids['conversations'][0]}"),
        "REST conversations: search": build_search("/v1/transcripts/search", "segments"),
        "REST conversations: create": build_write("POST", "/v1/conversations/from-segments", generate_conversation),
        "REST candidates: list": build_read("/v1/candidates?limit=20", "candidates"),
        "REST goals: create": build_write("POST", "/v1/goals", lambda: {"title": generate_phrase()}),
        "REST goals: list": build_read("/v1/goals/all", TOP_LEVEL),
        "REST What Matters Now": build_read("/v1/what-matters-now"),
        "REST settings": build_read("/v1/users/language"),
    }


def _build_grpc_operations(cluster, uid, generate_query):
    token = Signer(cluster.env["AFTERWORD_SERVICE_SECRET"], "service").issue("bench", timedelta(days=1))

    def open_channel(service):
        return grpc.insecure_channel(cluster.env[f"AFTERWORD_{service}_ADDR"])

    def build_operation(method, request_class, items_field, **fields):
        def send_request():
            values = {name: _evaluate_argument(value) for name, value in fields.items()}
            request = request_class(owner={"uid": uid, "surface": SURFACE_APP}, **values)
            response = method(request, metadata=[("authorization", f"Bearer {token}")])
            return lambda: len(getattr(response, items_field))

        return send_request

    list_memories = MemoryServiceStub(open_channel("MEMORY")).ListMemories
    search_memories = SearchServiceStub(open_channel("MEMORY")).SearchMemories
    list_tasks = ActionItemServiceStub(open_channel("TASKS")).ListActionItems
    list_conversations = ConversationServiceStub(open_channel("CONVERSATIONS")).ListConversations
    return {
        "gRPC memories: list": build_operation(list_memories, ListMemoriesRequest, "memories", limit=100),
        "gRPC memories: search": build_operation(
            search_memories, SearchMemoriesRequest, "hits", query=generate_query, limit=10
        ),
        "gRPC tasks: list": build_operation(list_tasks, ListActionItemsRequest, "action_items", limit=50),
        "gRPC conversations: list": build_operation(
            list_conversations, ListConversationsRequest, "conversations", limit=50
        ),
    }


def _build_rest_operation(client, method, path, body=None, items_key=None):
    """`items_key` locates the response's list of items. With None, the response counts as one item."""

    def send_request():
        content = client.send_request(method, _evaluate_argument(path), _evaluate_argument(body))
        return lambda: 1 if items_key is None else _count_items(json.loads(content), items_key)

    return send_request


def _build_mcp_operation(client, tool_name, items_key, **arguments):
    def send_request():
        values = {name: _evaluate_argument(value) for name, value in arguments.items()}
        params = {"name": tool_name, "arguments": values}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        content = client.send_request("POST", "/v1/mcp/sse", body)
        return lambda: _count_items(json.loads(json.loads(content)["result"]["content"][0]["text"]), items_key)

    return send_request


def _evaluate_argument(argument):
    return argument() if callable(argument) else argument


def _count_items(body, items_key):
    return len(body if items_key == TOP_LEVEL else body[items_key])
