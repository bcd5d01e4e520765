"""Prepares a conversation's audio for playback, and issues the links to it."""

import asyncio

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import audio_service_pb2 as pb
from afterword.api.conversations.v1.audio_pb2 import ConversationAudio
from afterword.common.accounts.transaction import Account
from afterword.conversations.app.audio_links import sign_token
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import require_owner_app
from afterword.conversations.app.mixdown import request_mixdown
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import list_file_chunks
from afterword.conversations.domain.playback import compute_fingerprint

POLL_AFTER_MS = 3000
MAX_AWAITED_AUDIO_SECONDS = 300
MIXDOWN_POLL_DELAYS_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.75)


async def precache_audio(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> int:
    """Request the mixdown if there is any audio. Returns the number of audio files."""
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    file_count = len(aggregate.conversation.audio_files)
    if file_count:
        await request_mixdown(dependencies, owner, aggregate.id)
    return file_count


async def get_audio_urls(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str, url_prefix: str
) -> pb.GetAudioUrlsResponse:
    """A signed link to each audio file, and to the mixdown once it has been built."""
    require_owner_app(owner)
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    response = pb.GetAudioUrlsResponse()
    if not aggregate.conversation.audio_files:
        return response
    chunks = await dependencies.audio.list_chunks(account, aggregate)
    for file in aggregate.conversation.audio_files:
        file_link = response.audio_files.add(id=file.id, duration=file.duration, status=pb.AUDIO_STATUS_UNAVAILABLE)
        if list_file_chunks(file, chunks):
            file_link.status = pb.AUDIO_STATUS_CACHED
            file_link.content_type = "audio/wav"
            file_link.signed_url = url_prefix + sign_token(account, aggregate.id, file.id)

    mixdown_link = response.conversation_audio
    mixdown_link.status = pb.AUDIO_STATUS_UNAVAILABLE
    if not any(file_link.signed_url for file_link in response.audio_files):
        return response
    mixdown = await _wait_for_mixdown(dependencies, account, aggregate, compute_fingerprint(aggregate, chunks))
    if mixdown is None:
        mixdown_link.status = pb.AUDIO_STATUS_PENDING
        response.poll_after_ms = POLL_AFTER_MS
    elif mixdown.size_bytes:
        mixdown_link.status = pb.AUDIO_STATUS_CACHED
        mixdown_link.content_type = mixdown.content_type
        mixdown_link.signed_url = url_prefix + sign_token(account, aggregate.id, None)
        mixdown_link.duration = mixdown.duration
        mixdown_link.captured_duration = mixdown.captured_duration
        mixdown_link.spans.extend(mixdown.spans)
    return response


async def _wait_for_mixdown(
    dependencies: ConversationDependencies, account: Account, aggregate: ConversationAggregate, fingerprint: str
) -> ConversationAudio | None:
    """The mixdown with `fingerprint`, or None while it is being built. Waits only for short audio, to save a poll."""
    if aggregate.conversation.conversation_audio.audio_files_fingerprint == fingerprint:
        return aggregate.conversation.conversation_audio
    await request_mixdown(dependencies, account.owner, aggregate.id)
    if sum(file.duration for file in aggregate.conversation.audio_files) > MAX_AWAITED_AUDIO_SECONDS:
        return None
    for delay in MIXDOWN_POLL_DELAYS_SECONDS:
        await asyncio.sleep(delay)
        current = await dependencies.conversations.require_unlocked(account, aggregate.id)
        if current.conversation.conversation_audio.audio_files_fingerprint == fingerprint:
            return current.conversation.conversation_audio
    return None
