"""Playback and download of a conversation's audio."""

from collections.abc import AsyncIterable
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from afterword.api.conversations.v1 import audio_service_pb2 as pb
from afterword.api.conversations.v1.audio_service_pb2_grpc import AudioServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

AUDIO_PATH = "/v1/sync/audio/{conversation_id}"
LINK_PATH_PREFIX = "/v1/audio-links/"

routes = RouteTable()
routes.forward_to(f"POST {AUDIO_PATH}/precache", AudioServiceStub, "PrecacheAudio")
routes.forward_to("GET /v1/conversations/{conversation_id}/recording", AudioServiceStub, "HasRecording")


@routes.register_handler(f"GET {AUDIO_PATH}/urls", pb.GetAudioUrlsRequest)
async def get_audio_urls(context: RequestContext) -> pb.GetAudioUrlsResponse:
    request = context.build_message(pb.GetAudioUrlsRequest, url_prefix=context.public_url + LINK_PATH_PREFIX)
    return await context.get_stub(AudioServiceStub).GetAudioUrls(request)


@routes.register_handler(f"GET {AUDIO_PATH}/{{audio_file_id}}", pb.ReadAudioRequest, handled=["Range"])
async def download_audio(context: RequestContext) -> Response:
    request = context.build_message(pb.ReadAudioRequest, range=context.parameters["Range"])
    return await _build_audio_response(context.get_stub(AudioServiceStub).ReadAudio(request))


@routes.register_handler(f"GET {LINK_PATH_PREFIX}{{token}}", pb.ReadLinkedAudioRequest, handled=["Range"])
async def download_linked_audio(context: RequestContext) -> Response:
    request = context.build_message(pb.ReadLinkedAudioRequest, range=context.parameters["Range"])
    return await _build_audio_response(context.get_stub(AudioServiceStub).ReadLinkedAudio(request))


async def _build_audio_response(stream: AsyncIterable[pb.ReadAudioResponse | pb.ReadLinkedAudioResponse]) -> Response:
    """The first message of `stream` has the header, and the rest have content. An empty byte range gives 416."""
    responses = aiter(stream)
    header = (await anext(responses)).header
    if header.start >= header.end:
        await anext(responses, None)  # Reads the end of the stream, so that the RPC completes.
        return Response(status_code=416, headers={"Content-Range": f"bytes */{header.total_bytes}"})
    headers = {
        "Content-Disposition": f'attachment; filename="{quote(header.file_name)}"',
        "Content-Length": str(header.end - header.start),
        "Accept-Ranges": "bytes",
        "Cache-Control": "public, max-age=3600",
    }
    if header.partial:
        headers["Content-Range"] = f"bytes {header.start}-{header.end - 1}/{header.total_bytes}"
    chunks = (response.content async for response in responses)
    return StreamingResponse(chunks, 206 if header.partial else 200, headers, header.content_type)
