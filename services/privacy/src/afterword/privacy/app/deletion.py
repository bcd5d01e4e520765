"""Account deletion: close the fence, empty every store, and only then write the receipt.

The job stores no cursor. Each pass queries every store for what remains, so the job can restart after any step.
Its transactions write the fence and run while it is closed, so they are store transactions, not account transactions.
"""

import asyncio
import logging
import uuid
from collections.abc import Sequence

from afterword.api.common.v1.account_data_service_pb2 import PurgeAccountRequest, PurgeAccountResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.events_pb2 import AccountDeletionFinished, AccountDeletionStarted
from afterword.common.accounts.fence import Fence, build_background_owner, build_fence_path
from afterword.common.accounts.purge import PURGE_BATCH_SIZE
from afterword.common.accounts.transaction import build_account_root
from afterword.common.background.jobs import JOB_TABLES
from afterword.common.errors import AfterwordError, UnavailableError
from afterword.common.store import Row, Transaction, run_transaction
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.job_kinds import WIPE_ACCOUNT
from afterword.privacy.storage import deletion_markers, devices, keys
from afterword.privacy.storage.deletion_markers import DeletionMarker

DRAIN_POLL_SECONDS = 0.2
log = logging.getLogger(__name__)


class _StaleWipeError(Exception):
    """The wipe that this job run belongs to has completed or was cancelled."""


async def request_deletion(dependencies: PrivacyDependencies, owner: Owner) -> None:
    """Close the fence and enqueue the wipe, in one commit."""

    async def apply_request(tx: Transaction) -> None:
        fence_path = build_fence_path(owner.uid)
        fence = Fence.from_row(await tx.get(fence_path))
        fence.require_open(owner)
        marker = DeletionMarker("pending", uuid.uuid4().hex, fence.generation, dependencies.clock())
        background_owner = build_background_owner(owner.uid, fence.generation)
        tx.put(fence_path, marker.to_document())
        dependencies.jobs.enqueue(tx, background_owner, WIPE_ACCOUNT)
        dependencies.outbox.add(tx, background_owner, AccountDeletionStarted())

    # Outside the `try`, because an unreadable fence has a different released error than a failed commit.
    await dependencies.accounts.open_account(owner)
    try:
        await run_transaction(dependencies.documents, apply_request)
    except UnavailableError as error:
        raise AfterwordError("Could not delete account. Please try again.") from error


async def reconcile_wipes(dependencies: PrivacyDependencies) -> None:
    """Enqueue a job for each unfinished wipe that has no live one: Omi started it, or its job is a dead letter."""
    full_scan = not dependencies.full_marker_scan_done.is_set()
    for uid in await deletion_markers.list_unfinished_uids(dependencies.documents, full_scan=full_scan):
        await _enqueue_missing_wipe(dependencies, uid)
    dependencies.full_marker_scan_done.set()


async def wipe_account(dependencies: PrivacyDependencies, owner: Owner) -> None:
    """Delete all of the account's data, then write the receipt. Stops if `owner.generation` is not being wiped."""
    try:
        await _record_progress(dependencies, owner, [])
        while not await _run_purge_pass(dependencies, owner):
            pass
        await dependencies.documents.scrub()
        await _delete_from_providers(dependencies, owner.uid)  # Last, so that their outages never delay our own rows.
        await _complete_wipe(dependencies, owner)
    except _StaleWipeError:
        return
    log.info("account wiped")


async def _enqueue_missing_wipe(dependencies: PrivacyDependencies, uid: str) -> None:
    async def apply_enqueue(tx: Transaction) -> None:
        query = JOB_TABLES["privacy"].account_index.build_query("", uid, fields=("kind", "dead_at"))
        jobs = await dependencies.documents.scan(query)
        if any(job.data["kind"] == WIPE_ACCOUNT and "dead_at" not in job.data for job in jobs):
            return
        fence = Fence.from_row(await tx.get(build_fence_path(uid)))
        if fence.is_wiping:
            dependencies.jobs.enqueue(tx, build_background_owner(uid, fence.generation), WIPE_ACCOUNT)

    await run_transaction(dependencies.documents, apply_enqueue)


async def _run_purge_pass(dependencies: PrivacyDependencies, owner: Owner) -> bool:
    """Returns whether every store was empty. A service's error is raised only once the others make no progress."""
    request = PurgeAccountRequest(uid=owner.uid)
    calls = (service.PurgeAccount(request) for service in dependencies.account_data_services.values())
    results = await asyncio.gather(*calls, return_exceptions=True)
    responses = [result for result in results if isinstance(result, PurgeAccountResponse)]
    errors = [result for result in results if isinstance(result, BaseException)]
    await _record_progress(dependencies, owner, responses)

    if not errors and all(response.done for response in responses):
        local_response = await _purge_remaining_data(dependencies, owner.uid)
        await _record_progress(dependencies, owner, [local_response])
        if local_response.done:
            return True
        responses.append(local_response)

    if not any(response.removed for response in responses):
        if errors:
            raise errors[0]
        await asyncio.sleep(DRAIN_POLL_SECONDS)  # One of the account's jobs still holds a lease.
    return False


async def _purge_remaining_data(dependencies: PrivacyDependencies, uid: str) -> PurgeAccountResponse:
    """Delete one batch of this service's data, and of the data that no service owns."""
    purge = await dependencies.purger.begin_pass(uid)
    root = build_account_root(uid)
    for index in (*keys.BY_USER.values(), devices.TOKEN_HOLDERS):
        await purge.delete_matching_rows(index.build_query("", uid, limit=PURGE_BATCH_SIZE, fields=()))
    await purge.delete_documents(await dependencies.documents.list_descendants(root, PURGE_BATCH_SIZE))
    if await dependencies.documents.get(root):
        await purge.delete_documents([root])
    await purge.delete_account_blobs()
    return await purge.finish_pass(except_kind=WIPE_ACCOUNT)


async def _delete_from_providers(dependencies: PrivacyDependencies, uid: str) -> None:
    """Call every provider, then raise the first error."""
    calls = (provider.delete_user(uid) for provider in dependencies.external_providers)
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


async def _record_progress(
    dependencies: PrivacyDependencies, owner: Owner, responses: Sequence[PurgeAccountResponse]
) -> None:
    """Mark the wipe as running, and add the counts and generations in `responses` to its marker."""

    async def apply_progress(tx: Transaction) -> None:
        row = await _require_active_marker(tx, owner)
        marker = DeletionMarker.from_row(row)
        marker.status = "running"
        marker.job_id = marker.job_id or uuid.uuid4().hex
        for response in responses:
            marker.removed.update(dict(response.removed))
            marker.highest_generation = max(marker.highest_generation, response.highest_generation)
        document = marker.to_document()
        if document != row.data:
            tx.put(row.path, document)

    await run_transaction(dependencies.documents, apply_progress)


async def _complete_wipe(dependencies: PrivacyDependencies, owner: Owner) -> None:
    async def apply_completion(tx: Transaction) -> None:
        row = await _require_active_marker(tx, owner)
        tx.put(row.path, DeletionMarker.from_row(row).to_receipt(dependencies.clock()))
        dependencies.outbox.add(tx, owner, AccountDeletionFinished())

    await run_transaction(dependencies.documents, apply_completion)


async def _require_active_marker(tx: Transaction, owner: Owner) -> Row:
    """Raises _StaleWipeError unless `owner.generation` is being wiped."""
    row = await tx.get(build_fence_path(owner.uid))
    fence = Fence.from_row(row)
    if not row or not fence.is_wiping or fence.generation != owner.generation:
        raise _StaleWipeError
    return row
