"""Reads one conversation and its attachments."""

import asyncio
from collections.abc import Sequence

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_DEVELOPER_KEY, Owner
from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import (
    CONVERSATION_SOURCE_OMI,
    CONVERSATION_VISIBILITY_PRIVATE,
    Conversation,
)
from afterword.api.conversations.v1.directory_service_pb2 import Person
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import AccountClosedError, FailedPreconditionError, NotFoundError
from afterword.conversations.app import disclosure
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import publish_change, update_conversation
from afterword.conversations.app.processing import enqueue_processing
from afterword.conversations.domain import views
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.domain.analytics import compute_analytics
from afterword.conversations.domain.processing import end_deferral
from afterword.conversations.storage import shares
from afterword.conversations.storage.conversations import StoredConversation, is_unchanged
from afterword.conversations.storage.legacy import directory, provider_transcripts
from afterword.policy.access import AccessLevel

MAX_RESPONSE_BYTES = 48 * 2**20
PRIVATE_MESSAGE = "Conversation is private"


async def get_conversation(
    dependencies: ConversationDependencies, owner: Owner, request: pb.GetConversationRequest
) -> pb.GetConversationResponse:
    """Opening a deferred conversation in the app starts its processing. Raises NotFoundError or LockedError."""
    if request.HasField("source") and request.source != "omi":
        raise FailedPreconditionError("Only source=omi is supported for provenance-constrained detail reads")
    account = await dependencies.accounts.open_account(owner)
    stored = await dependencies.conversations.require_conversation(account, request.conversation_id)
    await _propagate_external_lock(dependencies, account, stored)
    aggregate = stored.aggregate
    _require_visible(aggregate, owner, request)
    include_transcript = not request.without_transcript
    is_opened_in_app = owner.surface == SURFACE_APP and include_transcript
    if is_opened_in_app and aggregate.conversation.deferred and aggregate.is_readable:
        aggregate = await update_conversation(dependencies, owner, aggregate.id, end_deferral, enqueue_processing)
    return await render_detail(
        dependencies, account, aggregate, include_transcript=include_transcript, with_names=request.with_names
    )


async def get_shared_conversation(
    dependencies: ConversationDependencies, conversation_id: str
) -> pb.GetSharedConversationResponse:
    """Needs no credential. Raises the same NotFoundError for a private conversation as for an unknown one."""
    uid = await shares.find_owner_uid(dependencies.documents, conversation_id)
    if not uid:
        raise NotFoundError(PRIVATE_MESSAGE)
    try:
        account = await dependencies.accounts.open_shared_account(uid)
    except AccountClosedError:
        raise NotFoundError(PRIVATE_MESSAGE) from None
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    if stored is None or stored.aggregate.conversation.visibility == CONVERSATION_VISIBILITY_PRIVATE:
        raise NotFoundError(PRIVATE_MESSAGE)
    stored.aggregate.require_unlocked()
    person_names = await directory.get_speaker_names(account, stored.aggregate)
    redacted = await disclosure.redact_and_report(stored.aggregate, AccessLevel.DEFAULT)
    return pb.GetSharedConversationResponse(
        conversation=views.build_shared_view(redacted),
        people=[Person(id=person_id, name=name) for person_id, name in person_names.items()],
    )


async def list_photos(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> list[Photo]:
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    photos = await dependencies.photos.list_photos(account, aggregate.id)
    await disclosure.redact_photos(owner, aggregate, photos)
    return photos


async def get_provider_transcripts(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> dict[str, list[TranscriptSegment]]:
    """The segments by provider name."""
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    providers = provider_transcripts.COLLECTION_BY_PROVIDER.keys()
    transcripts = await asyncio.gather(
        *(provider_transcripts.list_segments(account, aggregate.id, provider) for provider in providers)
    )
    await disclosure.redact_provider_transcripts(owner, aggregate, transcripts)
    return dict(zip(providers, transcripts, strict=True))


async def get_analytics(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> pb.GetAnalyticsResponse:
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    return compute_analytics(aggregate, await directory.get_speaker_names(account, aggregate))


async def render_detail(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    *,
    include_transcript: bool = True,
    with_names: bool = False,
) -> pb.GetConversationResponse:
    """Redacts for the caller. The owner's apps get the photos with the transcript, within `MAX_RESPONSE_BYTES`."""
    redacted = await disclosure.redact_and_report(aggregate, AccessLevel.from_owner(account.owner))
    response = pb.GetConversationResponse(
        conversation=views.to_message(redacted, include_transcript=include_transcript)
    )
    if include_transcript and account.owner.surface == SURFACE_APP:
        photos = await dependencies.photos.list_photos(account, aggregate.id)
        if response.ByteSize() + sum(len(photo.base64) for photo in photos) > MAX_RESPONSE_BYTES:
            response.photos_left_out = True
        else:
            response.conversation.photos.extend(photos)
    if with_names:
        await add_display_names(dependencies, account, [response.conversation])
    return response


async def add_display_names(
    dependencies: ConversationDependencies, account: Account, conversations: Sequence[Conversation]
) -> None:
    """Set each `folder_name` and `speaker_name` in place."""
    segments = [segment for conversation in conversations for segment in conversation.transcript_segments]
    folder_names, person_names = await asyncio.gather(
        directory.get_folder_names(account, (conversation.folder_id for conversation in conversations)),
        directory.get_person_names(account, (segment.person_id for segment in segments)),
    )
    preferences = await dependencies.preferences.get_preferences(account.owner) if segments else None
    owner_name = preferences.name if preferences else ""
    for conversation in conversations:
        conversation.folder_name = folder_names.get(conversation.folder_id, "")
    for segment in segments:
        segment.speaker_name = views.get_speaker_name(segment, owner_name, person_names)


def _require_visible(aggregate: ConversationAggregate, owner: Owner, request: pb.GetConversationRequest) -> None:
    conversation = aggregate.conversation
    if conversation.is_locked and owner.surface == SURFACE_DEVELOPER_KEY:
        raise build_not_found_error()
    aggregate.require_unlocked()
    is_other_source = request.HasField("source") and conversation.source != CONVERSATION_SOURCE_OMI
    excludes_discarded = request.HasField("include_discarded") and not request.include_discarded
    if is_other_source or (conversation.discarded and excludes_discarded):
        raise build_not_found_error()


async def _propagate_external_lock(
    dependencies: ConversationDependencies, account: Account, stored: StoredConversation
) -> None:
    """Omi's backend writes `is_locked` without moving the head. Propagate such a change to caches, memory and tasks."""
    is_locked = stored.aggregate.conversation.is_locked

    async def apply_propagation(tx: AccountTransaction) -> None:
        if await is_unchanged(tx, [stored]):  # The write adds the row to the head's change log.
            tx.update(stored.row.path, {"is_locked": is_locked, "lock_noticed_at": tx.now})
        await publish_change(tx, stored.aggregate)

    cache = await dependencies.list_cache.get(account)
    previous_entry = cache.refresh_entry(stored.row)
    if previous_entry and previous_entry.is_locked != is_locked:
        await dependencies.accounts.run_transaction(account.owner, apply_propagation)
