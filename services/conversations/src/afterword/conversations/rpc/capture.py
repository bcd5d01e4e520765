"""CaptureService."""

from collections.abc import AsyncIterator

from afterword.api.conversations.v1 import capture_service_pb2 as pb
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import creation, media
from afterword.conversations.app.dependencies import ConversationDependencies


class CaptureServicer(CaptureServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def CreateFromSegments(
        self, request: pb.CreateFromSegmentsRequest, context: Context
    ) -> pb.CreateFromSegmentsResponse:
        result = await creation.create_from_segments(self._dependencies, request.owner, request)
        return pb.CreateFromSegmentsResponse(
            id=result.conversation_id,
            status=result.status,
            discarded=result.is_discarded,
            replayed=result.is_replay,
            successor_ids=result.successor_ids,
            model_failed=result.model_failed,
        )

    async def CreateFromText(self, request: pb.CreateFromTextRequest, context: Context) -> pb.CreateFromTextResponse:
        result = await creation.create_from_text(self._dependencies, request.owner, request)
        return pb.CreateFromTextResponse(
            id=result.conversation_id,
            status=result.status,
            discarded=result.is_discarded,
            model_failed=result.model_failed,
        )

    async def AddPhoto(self, request: pb.AddPhotoRequest, context: Context) -> pb.AddPhotoResponse:
        photo_id = await media.add_photo(self._dependencies, request.owner, request.conversation_id, request.photo)
        return pb.AddPhotoResponse(photo_id=photo_id)

    async def AddAudio(
        self, request_iterator: AsyncIterator[pb.AddAudioRequest], context: Context
    ) -> pb.AddAudioResponse:
        return pb.AddAudioResponse(chunk_count=await media.add_audio(self._dependencies, request_iterator))
