"""The Chat-first routes: proactive prompts, deferrals and block validation."""

from dataclasses import replace
from typing import Any

from afterword.api.tasks.v1 import chat_first_service_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2_grpc import ChatFirstServiceStub
from afterword.common.codec import rest_codec
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.request_body import read_body
from afterword.gateway.http.route_table import RouteTable

NULL_DEFAULTS_BY_BLOCK_TYPE = {
    "questionCard": {"cold_start_sequence": None},
    "captureLink": {"moment_timestamp_ms": None},
}
"""One message represents every block type, so it cannot declare which unset keys each type renders as null."""


def _render_intents(response: pb.MaterializePromptsResponse) -> dict[str, Any]:
    body = rest_codec.encode(response)
    for intent in body["intents"]:
        intent["blocks"] = [NULL_DEFAULTS_BY_BLOCK_TYPE.get(block["type"], {}) | block for block in intent["blocks"]]
    return body


# The schemas allow only one value of `source_surface`, so the RPCs have no field for it.
routes = RouteTable()
routes.forward_to(
    "POST /v1/chat/materialize-prompts",
    ChatFirstServiceStub,
    "MaterializePrompts",
    render=_render_intents,
    ignored=["source_surface"],
)
routes.forward_to(
    "POST /v1/chat/deferrals",
    ChatFirstServiceStub,
    "DeferQuestion",
    response_field="deferral",
    ignored=["source_surface"],
)


@routes.register_handler(
    "POST /v1/chat-first/blocks/validate",
    pb.ValidateBlocksRequest,
    ignored=["source_surface", "run_id", "attempt_id"],
    has_raw_body=True,
)
async def validate_blocks(context: RequestContext) -> pb.ValidateBlocksResponse:
    """A body that fails validation gets status 200 with the verdict `invalid_request`, not 422."""
    try:
        content = await read_body(context.dependencies, context.request, context.operation)
        body = context.operation.parse_body(content)
        request = replace(context, body=body).build_message(pb.ValidateBlocksRequest)
        return await context.get_stub(ChatFirstServiceStub).ValidateBlocks(request)
    except InvalidArgumentError:
        return pb.ValidateBlocksResponse(code=pb.BLOCK_VERDICT_INVALID_REQUEST)
