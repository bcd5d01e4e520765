"""Summarises a conversation and extracts its facts and tasks.

`workings.pending_reading` records the pending work, and a job that is stored with it does that work. A request that
needs the result does the same work itself, and the job then finds nothing pending.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL
from afterword.api.privacy.v1.preferences_service_pb2 import Preferences
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ModelFailedError, NotFoundError, UnavailableError
from afterword.conversations.app import job_kinds, turns
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.folder_assignment import assign_system_folder
from afterword.conversations.app.persistence import publish_change, update_conversation
from afterword.conversations.domain import item_ids
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.processing import (
    apply_result,
    apply_summary,
    has_same_input,
    mark_extraction_pending,
    mark_processing_pending,
)
from afterword.conversations.domain.transcript import Segment
from afterword.conversations.extraction import ExtractionResult, parse_text_turns
from afterword.conversations.storage.legacy import directory

FALLBACK_JOB_DELAY = timedelta(seconds=5)
DATE_RESOLUTION_DELAY = timedelta(seconds=20)
RESPONSE_TIMEOUT_SECONDS = 100
INITIAL_MODEL_RETRY_DELAY = timedelta(seconds=15)
MAX_MODEL_RETRY_DELAY = timedelta(hours=1)
MODEL_RETRY_GROWTH = 1.25
MAX_MODEL_RETRIES = 120
"""The retries span about four days. The limit ends them for a transcript that the model always fails on."""
_DEFAULT_PREFERENCES = Preferences(time_zone="UTC")
log = logging.getLogger(__name__)


class ExtractionFailedError(Exception):
    """The extractor raised. The conversation keeps its `pending_reading`, so that a job can retry."""


@dataclass(frozen=True)
class ModelRetry:
    """The payload of a `RETRY_MODEL` job."""

    conversation_id: str
    is_full_run: bool = False
    retry_count: int = 0


async def enqueue_processing(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
    """A `CommitHook` that enqueues the job for any pending processing."""
    if aggregate.workings.pending_reading:
        tx.enqueue_job(job_kinds.PROCESS_CONVERSATION, {"conversation_id": aggregate.id}, key=aggregate.id)


async def enqueue_fallback_processing(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
    """`enqueue_processing` with a delay, for a request that will call `process_and_wait` itself."""
    if aggregate.workings.pending_reading:
        run_at = tx.now + FALLBACK_JOB_DELAY
        tx.enqueue_job(
            job_kinds.PROCESS_CONVERSATION, {"conversation_id": aggregate.id}, key=aggregate.id, run_at=run_at
        )
    elif aggregate.conversation.model_failed:  # It was restored from an export.
        _enqueue_model_retry(tx, ModelRetry(aggregate.id))


async def process_conversation(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Run the pending processing, again if the transcript changes meanwhile. Raises ExtractionFailedError."""
    async with dependencies.processing_lock.acquire((owner.uid, conversation_id)):
        with suppress(NotFoundError):
            is_pending = True
            while is_pending:
                aggregate = await _run_processing_pass(dependencies, owner, conversation_id)
                is_pending = bool(aggregate.workings.pending_reading)


async def process_and_wait(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> ConversationAggregate | None:
    """Process the conversation and sync memory and tasks, waiting for at most `RESPONSE_TIMEOUT_SECONDS`.

    Returns its state after the wait, or None if it was deleted.
    """

    async def process_and_sync() -> None:
        with suppress(ExtractionFailedError):  # The job from `enqueue_fallback_processing` retries.
            await process_conversation(dependencies, account.background_owner, conversation_id)
            await dependencies.source_sync.request_sync(account.background_owner, conversation_id)

    task = dependencies.background.spawn(process_and_sync(), in_trace=True)
    await asyncio.wait([task], timeout=RESPONSE_TIMEOUT_SECONDS)
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    return stored.aggregate if stored else None


async def retry_model(dependencies: ConversationDependencies, owner: Owner, retry: ModelRetry) -> None:
    """Process again a conversation that the language model failed on. If it fails again, enqueue a later retry."""

    async def enqueue_next_retry(tx: AccountTransaction) -> None:
        _enqueue_model_retry(tx, replace(retry, retry_count=retry.retry_count + 1))

    try:
        async with dependencies.processing_lock.acquire((owner.uid, retry.conversation_id)):
            with suppress(NotFoundError):
                await _run_model_retry(dependencies, owner, retry)
    except ModelFailedError:
        if retry.retry_count + 1 < MAX_MODEL_RETRIES:
            await dependencies.accounts.run_transaction(owner, enqueue_next_retry)


async def request_date_resolution(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Extract again in the owner's time zone, after dates were resolved in UTC because privacy was unavailable."""
    preferences = await dependencies.preferences.get_preferences(owner)
    if preferences is None:
        raise UnavailableError("The owner's time zone cannot be read")
    if preferences.time_zone != _DEFAULT_PREFERENCES.time_zone:
        with suppress(NotFoundError):
            await update_conversation(dependencies, owner, conversation_id, mark_extraction_pending, enqueue_processing)


async def extract_text(dependencies: ConversationDependencies, owner: Owner, text: str) -> Extraction:
    """Extract facts and tasks from `text` without storing anything."""
    account = await dependencies.accounts.open_account(owner)
    preferences = await dependencies.preferences.get_preferences(owner) or _DEFAULT_PREFERENCES
    result = await dependencies.extractor.read(
        parse_text_turns(text, account.now),
        time_zone=preferences.time_zone,
        language=preferences.language,
        owner_name=preferences.name,
    )
    item_ids.assign_new_ids(result.extraction)
    return result.extraction


async def _run_processing_pass(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> ConversationAggregate:
    """Returns the saved aggregate, which is still pending if it changed during extraction. Raises NotFoundError."""
    account = await dependencies.accounts.open_account(owner)
    original = (await dependencies.conversations.require_conversation(account, conversation_id)).aggregate
    if not original.workings.pending_reading:
        return original
    segments = _select_input_segments(original)
    preferences = await dependencies.preferences.get_preferences(owner)
    try:
        result = await _run_extractor(dependencies, account, original, segments, preferences or _DEFAULT_PREFERENCES)
    except ExtractionFailedError:
        await update_conversation(dependencies, owner, conversation_id, partial(_apply_provisional_summary, segments))
        raise

    def store_result(aggregate: ConversationAggregate) -> None:
        if has_same_input(aggregate, original):
            aggregate.segments = aggregate.segments or segments
            apply_result(aggregate, result, account.now, is_model_configured=dependencies.is_model_configured)

    async def publish_result(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
        workings = aggregate.workings
        if not workings.pending_reading:
            await publish_change(tx, aggregate)
            is_full_run = original.workings.pending_reading == PENDING_READING_ALL
            if is_full_run:
                await assign_system_folder(tx, aggregate)
            if aggregate.conversation.model_failed:
                _enqueue_model_retry(tx, ModelRetry(aggregate.id, is_full_run))
        is_time_zone_unknown = preferences is None and not workings.time_zone
        if is_time_zone_unknown and workings.extraction.tasks:
            run_at = tx.now + DATE_RESOLUTION_DELAY
            tx.enqueue_job(job_kinds.RESOLVE_DATES, {"conversation_id": aggregate.id}, key=aggregate.id, run_at=run_at)

    return await update_conversation(dependencies, owner, conversation_id, store_result, publish_result)


async def _run_model_retry(dependencies: ConversationDependencies, owner: Owner, retry: ModelRetry) -> None:
    """Stores nothing until the model has answered. Raises ModelFailedError, NotFoundError or UnavailableError."""
    account = await dependencies.accounts.open_account(owner)
    original = (await dependencies.conversations.require_conversation(account, retry.conversation_id)).aggregate
    if not original.conversation.model_failed or original.workings.pending_reading:
        return  # Pending processing has its own job, which enqueues a retry if it needs one.
    preferences = await dependencies.preferences.get_preferences(owner)
    if preferences is None:
        raise UnavailableError("The owner's time zone cannot be read")
    mark_pending = mark_processing_pending if retry.is_full_run else mark_extraction_pending
    pending = original.copy()
    mark_pending(pending)
    segments = _select_input_segments(pending)
    result = await _run_extractor(dependencies, account, original, segments, preferences, allow_fallback=False)

    def store_result(aggregate: ConversationAggregate) -> None:
        if has_same_input(aggregate, original):
            mark_pending(aggregate)
            apply_result(aggregate, result, account.now, is_model_configured=dependencies.is_model_configured)

    await update_conversation(dependencies, owner, retry.conversation_id, store_result, publish_change)


def _enqueue_model_retry(tx: AccountTransaction, retry: ModelRetry) -> None:
    growth = min(MODEL_RETRY_GROWTH**retry.retry_count, MAX_MODEL_RETRY_DELAY / INITIAL_MODEL_RETRY_DELAY)
    run_at = tx.now + growth * INITIAL_MODEL_RETRY_DELAY
    tx.enqueue_job(job_kinds.RETRY_MODEL, asdict(retry), key=retry.conversation_id, run_at=run_at)


def _select_input_segments(aggregate: ConversationAggregate) -> list[Segment]:
    if aggregate.workings.pending_reading == PENDING_READING_ALL:
        return aggregate.segments or turns.build_text_segments(aggregate)
    return aggregate.list_extracted_segments()


async def _run_extractor(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    segments: Sequence[Segment],
    preferences: Preferences,
    *,
    allow_fallback: bool = True,
) -> ExtractionResult | None:
    """None if there are no `segments`. Raises ExtractionFailedError, or without `allow_fallback` ModelFailedError."""
    if not segments:
        return None
    person_names = await directory.get_speaker_names(account, aggregate)
    input_turns = await turns.build_turns(aggregate, segments, person_names, preferences.name)
    extract = partial(
        dependencies.extractor.read,
        time_zone=aggregate.workings.time_zone or preferences.time_zone,
        language=aggregate.conversation.language or preferences.language,
        owner_name=preferences.name,
        allow_fallback=allow_fallback,
    )
    try:
        if dependencies.is_model_configured:
            return await extract(input_turns)
        return await turns.extract_in_batches(extract, input_turns)
    except ModelFailedError:
        raise
    except Exception as error:  # Only its type is reported, since its message may quote the transcript.
        error_type = type(error).__name__
        log.error("extraction failed", extra={"conversation_id": aggregate.id, "error": error_type})
        raise ExtractionFailedError(f"the extractor raised {error_type}") from None


def _apply_provisional_summary(segments: list[Segment], aggregate: ConversationAggregate) -> None:
    """Give a conversation whose extraction failed its segments, a title, and a status that every list includes."""
    aggregate.segments = aggregate.segments or segments
    apply_summary(aggregate, None)
