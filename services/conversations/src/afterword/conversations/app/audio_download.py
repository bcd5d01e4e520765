"""Streams audio. An audio file is assembled from its chunks while it is sent; only the mixdown is stored."""

from collections.abc import AsyncIterator, Sequence

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.audio_pb2 import AudioFile
from afterword.api.conversations.v1.audio_service_pb2 import AudioHeader, ReadAudioRequest
from afterword.common.accounts.fence import build_background_owner
from afterword.common.accounts.transaction import Account
from afterword.common.blobs import BlobNotFoundError
from afterword.common.errors import AfterwordError, NotFoundError, UnavailableError
from afterword.conversations.app.audio_links import verify_token
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import require_owner_app
from afterword.conversations.app.mixdown import iterate_chunk_pcm
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk, list_file_chunks
from afterword.conversations.domain.playback import AudioLayout, build_audio_header
from afterword.conversations.storage.audio import MIXDOWN_PART_BYTES
from afterword.conversations.storage.codecs import WAV_HEADER_BYTES, build_wav_header

type AudioStream = AsyncIterator[AudioHeader | bytes]
"""A header, followed by the bytes of the range that it describes."""
FILE_NOT_FOUND_MESSAGE = "Audio file not found in conversation"
AUDIO_CHANGED_MESSAGE = "The audio changed while it was being read"


async def stream_audio(dependencies: ConversationDependencies, owner: Owner, request: ReadAudioRequest) -> AudioStream:
    require_owner_app(owner)
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, request.conversation_id)
    file = _require_file(aggregate, request.audio_file_id)
    async for item in _stream_file(
        dependencies, account, aggregate, file, request.range, is_wav=request.format != "pcm"
    ):
        yield item


async def stream_linked_audio(dependencies: ConversationDependencies, token: str, range_header: str) -> AudioStream:
    """Raises PermissionDeniedError for an invalid `token`."""
    link = verify_token(token, dependencies.accounts.encryption_secret, dependencies.clock())
    account = await dependencies.accounts.open_account(build_background_owner(link.uid, link.generation))
    aggregate = await dependencies.conversations.require_unlocked(account, link.conversation_id)
    if link.file_id is None:
        stream = _stream_mixdown(dependencies, account, aggregate, range_header)
    else:
        file = _require_file(aggregate, link.file_id)
        stream = _stream_file(dependencies, account, aggregate, file, range_header, is_wav=True)
    async for item in stream:
        yield item


def _require_file(aggregate: ConversationAggregate, file_id: str) -> AudioFile:
    for file in aggregate.conversation.audio_files:
        if file.id == file_id:
            return file
    raise NotFoundError(FILE_NOT_FOUND_MESSAGE)


async def _stream_file(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    file: AudioFile,
    range_header: str,
    *,
    is_wav: bool,
) -> AudioStream:
    pcm_sizes = await _measure_file_chunks(dependencies, account, aggregate, file)
    layout = AudioLayout()
    data_offset = WAV_HEADER_BYTES if is_wav else 0
    chunk_offsets = {chunk: data_offset + layout.add_chunk(file, chunk, size) for chunk, size in pcm_sizes.items()}
    content_type = "audio/wav" if is_wav else "application/octet-stream"
    file_name = f"conversation_{aggregate.id}_audio_{file.id}.{'wav' if is_wav else 'pcm'}"
    header = build_audio_header(content_type, file_name, data_offset + layout.size, range_header)
    yield header
    if header.start >= header.end:
        return

    offset = header.start
    if offset < data_offset:
        yield build_wav_header(layout.size)[offset : header.end]
        offset = min(data_offset, header.end)
    chunks_in_range = [
        chunk for chunk, start in chunk_offsets.items() if start < header.end and start + pcm_sizes[chunk] > offset
    ]
    async for chunk, pcm in iterate_chunk_pcm(dependencies, account, aggregate.id, chunks_in_range):
        if len(pcm) != pcm_sizes[chunk]:
            raise UnavailableError(AUDIO_CHANGED_MESSAGE)
        start = chunk_offsets[chunk]
        silence = bytes(max(0, start - offset))
        yield silence + pcm[max(0, offset - start) : header.end - start]
        offset = min(header.end, start + len(pcm))
    yield bytes(header.end - offset)


async def _measure_file_chunks(
    dependencies: ConversationDependencies, account: Account, aggregate: ConversationAggregate, file: AudioFile
) -> dict[Chunk, int]:
    """The PCM size of each readable chunk of `file`, in playback order. Raises if there is none."""
    if not file.chunk_timestamps:
        raise AfterwordError("Audio file has no chunk timestamps")
    chunks = list_file_chunks(file, await dependencies.audio.list_chunks(account, aggregate))
    if not chunks:
        raise NotFoundError("Audio chunks not found in storage")
    pcm_sizes = await _measure_chunks(dependencies, account, aggregate.id, chunks)
    if not any(pcm_sizes.values()):
        raise AfterwordError("Failed to download audio file")
    return {chunk: size for chunk, size in pcm_sizes.items() if size}


async def _measure_chunks(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, chunks: Sequence[Chunk]
) -> dict[Chunk, int]:
    """An encrypted or compressed chunk must be read to learn its PCM size, which is then cached."""
    cache = dependencies.pcm_size_cache

    def get_known_size(chunk: Chunk) -> int:
        is_raw_pcm = chunk.name.endswith(".bin")
        return chunk.size // 2 * 2 if is_raw_pcm else cache.get((account.uid, account.generation, chunk), 0)

    pcm_sizes = {chunk: get_known_size(chunk) for chunk in chunks}
    unmeasured_chunks = [chunk for chunk, size in pcm_sizes.items() if not size]
    async for chunk, pcm in iterate_chunk_pcm(dependencies, account, conversation_id, unmeasured_chunks):
        pcm_sizes[chunk] = len(pcm)
        cache[account.uid, account.generation, chunk] = len(pcm)
    return pcm_sizes


async def _stream_mixdown(
    dependencies: ConversationDependencies, account: Account, aggregate: ConversationAggregate, range_header: str
) -> AudioStream:
    mixdown = aggregate.conversation.conversation_audio
    if not mixdown.size_bytes:
        raise NotFoundError(FILE_NOT_FOUND_MESSAGE)
    header = build_audio_header(
        mixdown.content_type, f"conversation_{aggregate.id}.mp3", mixdown.size_bytes, range_header
    )
    yield header
    if header.start >= header.end:
        return
    for index in range(header.start // MIXDOWN_PART_BYTES, (header.end - 1) // MIXDOWN_PART_BYTES + 1):
        try:
            part = await dependencies.audio.read_mixdown_part(
                account, aggregate.id, mixdown.audio_files_fingerprint, index
            )
        except BlobNotFoundError:
            raise UnavailableError(AUDIO_CHANGED_MESSAGE) from None
        part_offset = index * MIXDOWN_PART_BYTES
        yield part[max(0, header.start - part_offset) : header.end - part_offset]
