"""Account import: receive the whole file, validate every record, and only then store any."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest, RestoreSectionResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.account_service_pb2 import ImportAccountResponse
from afterword.common.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    RateLimitedError,
    TooLargeError,
    UnavailableError,
)
from afterword.common.retry import Backoff
from afterword.policy.export_sections import SERVICE_BY_SECTION
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.sections import restore_section
from afterword.privacy.domain.export_format import STATE_SECTIONS
from afterword.privacy.domain.import_limits import MIN_BYTES_PER_READ_TIMEOUT
from afterword.privacy.storage.upload import Upload

RETRY_BACKOFF = Backoff(initial_seconds=0.2, max_seconds=5)


async def import_account(
    dependencies: PrivacyDependencies,
    owner: Owner,
    declared_size: int,
    chunks: AsyncIterator[bytes],
    *,
    restore_deleted: bool,
) -> AsyncGenerator[ImportAccountResponse]:
    """Restore the export in `chunks`, yielding progress. Idempotent: records that already exist are skipped."""
    account = await dependencies.accounts.open_account(owner)
    options = RestoreSectionRequest(owner=account.background_owner, restore_deleted=restore_deleted)
    with dependencies.import_capacity.open_upload(account.uid) as upload:
        upload.check_size(declared_size)
        yield ImportAccountResponse(max_bytes=dependencies.import_limits.max_bytes)
        await _receive_upload(dependencies, upload, chunks)
        updates = _restore_upload(dependencies, upload, options)
        async with dependencies.import_capacity.restore_slots, aclosing(updates):
            async for progress in updates:
                yield progress


async def _receive_upload(dependencies: PrivacyDependencies, upload: Upload, chunks: AsyncIterator[bytes]) -> None:
    """The deadline is reset only after each `MIN_BYTES_PER_READ_TIMEOUT`, so a very slow sender also times out."""
    timeout_seconds = dependencies.import_timeouts.read_seconds
    size_at_deadline_reset = 0
    try:
        async with asyncio.timeout(timeout_seconds) as deadline:
            async for chunk in chunks:
                dependencies.import_capacity.check_disk_usage()
                await asyncio.to_thread(upload.append_chunk, chunk)
                if upload.size - size_at_deadline_reset >= MIN_BYTES_PER_READ_TIMEOUT:
                    size_at_deadline_reset = upload.size
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout_seconds)
    except TimeoutError:
        raise DeadlineExceededError(
            f"The upload sent less than {MIN_BYTES_PER_READ_TIMEOUT >> 10} KiB in {timeout_seconds:g} seconds"
        ) from None


async def _restore_upload(
    dependencies: PrivacyDependencies, upload: Upload, options: RestoreSectionRequest
) -> AsyncGenerator[ImportAccountResponse]:
    estimated_total = await asyncio.to_thread(upload.check_limits)
    progress = ImportAccountResponse()
    async for batch, _ in _send_batches(dependencies, upload.parse_batches(), options, validate_only=True):
        progress.checked += _count_items(batch)
        progress.total = max(estimated_total, progress.checked)
        yield progress
    progress.total = progress.checked

    summary = ImportAccountResponse(complete=True, ignored=upload.ignored_names)
    batches = (batch for section in SERVICE_BY_SECTION for batch in upload.read_batches(section))
    async for batch, response in _send_batches(dependencies, batches, options, validate_only=False):
        for counts in (progress, summary.sections[batch.section]):
            counts.restored += response.restored
            counts.skipped += response.skipped
            counts.skipped_deleted += 0 if batch.section in STATE_SECTIONS else response.skipped_deleted
        yield progress
    summary.MergeFrom(progress)
    yield summary


async def _send_batches(
    dependencies: PrivacyDependencies,
    batches: Iterator[RestoreSectionRequest],
    options: RestoreSectionRequest,
    *,
    validate_only: bool,
) -> AsyncIterator[tuple[RestoreSectionRequest, RestoreSectionResponse]]:
    """Advances `batches` only after the previous batch was accepted, so parsing stops at the first invalid one."""
    sent_counts: Counter[str] = Counter()
    while batch := await asyncio.to_thread(next, batches, None):
        batch.MergeFrom(options)
        batch.validate_only = validate_only
        first_number = sent_counts[batch.section] + 1
        sent_counts[batch.section] += _count_items(batch)
        try:
            response = await _send_with_retries(dependencies, batch)
        except (InvalidArgumentError, FailedPreconditionError, TooLargeError) as error:
            location = f"{batch.section}, records {first_number} to {sent_counts[batch.section]}"
            raise type(error)(f"In {location}: {error.message}") from None
        yield batch, response


async def _send_with_retries(dependencies: PrivacyDependencies, batch: RestoreSectionRequest) -> RestoreSectionResponse:
    """RestoreSection is idempotent. Records that a failed attempt had already stored are counted as skipped."""
    deadline = time.monotonic() + dependencies.import_timeouts.retry_seconds
    failure_count = 0
    while True:
        try:
            return await restore_section(dependencies, batch)
        except UnavailableError, RateLimitedError:
            if time.monotonic() >= deadline:
                raise
        failure_count += 1
        await asyncio.sleep(RETRY_BACKOFF.compute_delay(failure_count))


def _count_items(batch: RestoreSectionRequest) -> int:
    return len(batch.records) + len(batch.files)
