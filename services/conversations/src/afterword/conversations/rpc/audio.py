"""AudioService."""

from collections.abc import AsyncIterator

from afterword.api.conversations.v1 import audio_service_pb2 as pb
from afterword.api.conversations.v1.audio_service_pb2_grpc import AudioServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import audio_download, media, playback
from afterword.conversations.app.dependencies import ConversationDependencies


class AudioServicer(AudioServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def PrecacheAudio(self, request: pb.PrecacheAudioRequest, context: Context) -> pb.PrecacheAudioResponse:
        file_count = await playback.precache_audio(self._dependencies, request.owner, request.conversation_id)
        if not file_count:
            return pb.PrecacheAudioResponse(status="no_audio", message="No audio files in conversation")
        return pb.PrecacheAudioResponse(status="started", audio_file_count=file_count)

    async def GetAudioUrls(self, request: pb.GetAudioUrlsRequest, context: Context) -> pb.GetAudioUrlsResponse:
        return await playback.get_audio_urls(
            self._dependencies, request.owner, request.conversation_id, request.url_prefix
        )

    async def ReadAudio(self, request: pb.ReadAudioRequest, context: Context) -> AsyncIterator[pb.ReadAudioResponse]:
        async for item in audio_download.stream_audio(self._dependencies, request.owner, request):
            yield pb.ReadAudioResponse(content=item) if isinstance(item, bytes) else pb.ReadAudioResponse(header=item)

    async def ReadLinkedAudio(
        self, request: pb.ReadLinkedAudioRequest, context: Context
    ) -> AsyncIterator[pb.ReadLinkedAudioResponse]:
        async for item in audio_download.stream_linked_audio(self._dependencies, request.token, request.range):
            if isinstance(item, bytes):
                yield pb.ReadLinkedAudioResponse(content=item)
            else:
                yield pb.ReadLinkedAudioResponse(header=item)

    async def HasRecording(self, request: pb.HasRecordingRequest, context: Context) -> pb.HasRecordingResponse:
        has_recording = await media.has_recording(self._dependencies, request.owner, request.conversation_id)
        return pb.HasRecordingResponse(has_recording=has_recording)

    async def DeleteRecordings(
        self, request: pb.DeleteRecordingsRequest, context: Context
    ) -> pb.DeleteRecordingsResponse:
        deleted_count = await media.delete_recordings(self._dependencies, request.owner)
        return pb.DeleteRecordingsResponse(deleted_count=deleted_count)
