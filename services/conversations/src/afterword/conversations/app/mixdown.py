"""Builds the mixdown: one MP3 of a whole conversation, stored in encrypted parts so that any range can be read."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from itertools import batched

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.audio_pb2 import ConversationAudio
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.blobs import BlobNotFoundError
from afterword.common.clock import to_timestamp
from afterword.common.errors import MalformedValueError, NotFoundError
from afterword.conversations.app import cleanup, job_kinds
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import update_conversation
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import BYTES_PER_SECOND, Chunk, list_file_chunks
from afterword.conversations.domain.playback import AudioLayout, compute_fingerprint
from afterword.conversations.storage.audio import MIXDOWN_PART_BYTES
from afterword.conversations.storage.codecs import Mp3Encoder

READ_BATCH_SIZE = 8
log = logging.getLogger(__name__)


async def request_mixdown(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    async def enqueue_job(tx: AccountTransaction) -> None:
        tx.enqueue_job(job_kinds.BUILD_MIXDOWN, {"conversation_id": conversation_id}, key=conversation_id)

    await dependencies.accounts.run_transaction(owner, enqueue_job)


async def update_mixdown(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Build the mixdown unless it is current, and delete outdated ones."""
    account = await dependencies.accounts.open_account(owner)

    def set_mixdown(aggregate: ConversationAggregate) -> None:
        aggregate.conversation.conversation_audio.CopyFrom(mixdown)

    try:
        original = (await dependencies.conversations.require_conversation(account, conversation_id)).aggregate
        chunks = await dependencies.audio.list_chunks(account, original)
        fingerprint = compute_fingerprint(original, chunks)
        if original.conversation.conversation_audio.audio_files_fingerprint != fingerprint:
            mixdown = await _write_mixdown(dependencies, account, original, chunks, fingerprint)
            await update_conversation(dependencies, owner, conversation_id, set_mixdown)
        await dependencies.audio.delete_outdated_mixdowns(account, conversation_id, fingerprint)
    except NotFoundError:
        await cleanup.delete_residual_data(dependencies, account, [conversation_id])


async def iterate_chunk_pcm(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, chunks: Sequence[Chunk]
) -> AsyncIterator[tuple[Chunk, bytes]]:
    """Yield each chunk with its PCM, in order. An unreadable chunk has empty PCM, so that the rest still plays."""

    async def read_chunk(chunk: Chunk) -> tuple[Chunk, bytes]:
        try:
            return chunk, await dependencies.audio.read_pcm(account, conversation_id, chunk)
        except BlobNotFoundError, MalformedValueError:
            log.warning("an audio chunk cannot be read", extra={"conversation_id": conversation_id})
            return chunk, b""

    for batch in batched(chunks, READ_BATCH_SIZE):
        for chunk, pcm in await asyncio.gather(*map(read_chunk, batch)):
            yield chunk, pcm


async def _write_mixdown(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    chunks: Sequence[Chunk],
    fingerprint: str,
) -> ConversationAudio:
    layout = AudioLayout()
    encoder = Mp3Encoder()
    buffer = bytearray()
    written_bytes = 0

    async def flush_parts(min_bytes: int) -> None:
        nonlocal written_bytes
        while len(buffer) >= min_bytes:
            part = bytes(buffer[:MIXDOWN_PART_BYTES])
            del buffer[:MIXDOWN_PART_BYTES]
            index = written_bytes // MIXDOWN_PART_BYTES
            await dependencies.audio.save_mixdown_part(account, aggregate.id, fingerprint, index, part)
            written_bytes += len(part)

    for file in sorted(aggregate.conversation.audio_files, key=lambda file: min(file.chunk_timestamps, default=0)):
        async for chunk, pcm in iterate_chunk_pcm(dependencies, account, aggregate.id, list_file_chunks(file, chunks)):
            if pcm:
                previous_end = layout.size
                silence = bytes(layout.add_chunk(file, chunk, len(pcm)) - previous_end)
                buffer += await asyncio.to_thread(encoder.encode_pcm, silence + pcm)
                await flush_parts(min_bytes=MIXDOWN_PART_BYTES)
    if layout.size:
        buffer += encoder.flush_buffer()
        await flush_parts(min_bytes=1)
    spans = layout.build_spans(aggregate.time_map)
    return ConversationAudio(
        audio_files_fingerprint=fingerprint,
        duration=round(max((span.wall_offset + span.len for span in spans), default=0), 6),
        captured_duration=layout.size / BYTES_PER_SECOND,
        spans=spans,
        content_type="audio/mpeg",
        built_at=to_timestamp(account.now),
        size_bytes=written_bytes,
    )
