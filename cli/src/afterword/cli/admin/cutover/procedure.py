"""Runs the cutover: every check and every read of Redis first, and then the idempotent writes."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from afterword.cli.admin.cutover.redis_shares import RedisShares, read_shares
from afterword.cli.admin.cutover.report import CutoverReport
from afterword.cli.admin.cutover.secret_check import check_secret
from afterword.common.accounts.transaction import AccountStore
from afterword.common.backend import FORMAT_STAMP_PATH, Backend, ensure_format_stamp, verify_format_stamp
from afterword.common.background import jobs, outbox
from afterword.common.background.tasks import BackgroundTasks, gather_with_limit
from afterword.common.clock import get_system_time
from afterword.common.encryption.policy import Collection, EncryptionPolicy
from afterword.common.errors import AccountClosedError
from afterword.common.settings import ServiceName
from afterword.conversations.app import cutover as conversation_cutover
from afterword.conversations.domain.adoption import Watch
from afterword.conversations.storage import encrypted_fields as conversation_fields
from afterword.conversations.storage.watches import ensure_sweep_state
from afterword.tasks.app.share_import import UpstreamShare, import_share
from afterword.tasks.storage import encrypted_fields as task_fields

MAX_CONCURRENT_WRITES = 16
ACCOUNT_DELETED_REASON = "the owner's account is deleted or being deleted"


async def run_cutover(
    backend: Backend, secret: str, redis_url: str | None, *, has_upstream: bool, dry_run: bool
) -> CutoverReport:
    """Raises StartupError, before any write, if `secret` is wrong or Redis cannot be read."""
    report = CutoverReport(dry_run)
    documents = backend.documents
    started_at = get_system_time()
    if stamp := await documents.get(FORMAT_STAMP_PATH):
        verify_format_stamp(stamp.data, secret)
    await check_secret(documents, secret, report)
    if redis_url:
        redis_shares = await asyncio.to_thread(read_shares, redis_url, get_system_time(), report)
    else:
        redis_shares = RedisShares()
        report.warnings.append("No --redis-url was given, so existing task share links will not open.")
    if not has_upstream:
        report.warnings.append("AFTERWORD_UPSTREAM_URL is not set, so no recording will be adopted.")
    survey = await conversation_cutover.survey_conversations(documents)
    report.conversation_count = survey.row_count

    def create_accounts(service: ServiceName, collections: Iterable[Collection]) -> AccountStore:
        return _create_account_store(service, backend, secret, EncryptionPolicy(collections, has_upstream=has_upstream))

    conversation_accounts = create_accounts("conversations", conversation_fields.ENCRYPTED_COLLECTIONS)
    task_accounts = create_accounts("tasks", task_fields.ENCRYPTED_COLLECTIONS)
    if not dry_run:
        await ensure_format_stamp(documents, secret)
    if has_upstream:
        report.open_recording_count = len(survey.open_recordings)
    if has_upstream and not dry_run:
        await _watch_recordings(conversation_accounts, survey.open_recordings)
        report.cutover_at = (await ensure_sweep_state(documents, started_at)).cutover_at.isoformat(timespec="seconds")
    await _index_conversation_shares(conversation_accounts, survey.shared, redis_shares.conversation_owners, report)
    await _import_task_shares(task_accounts, redis_shares.task_shares, report)
    report.skipped.sort(key=lambda entry: (entry.kind, entry.id))
    return report


def _create_account_store(
    service: ServiceName, backend: Backend, secret: str, policy: EncryptionPolicy
) -> AccountStore:
    background = BackgroundTasks()
    documents = backend.documents
    service_outbox = outbox.Outbox(
        outbox.OUTBOX_INDEXES[service], documents, backend.events, get_system_time, background
    )
    job_queue = jobs.JobQueue(jobs.JOB_TABLES[service], documents, get_system_time, background)
    accounts = AccountStore(service, documents, secret, get_system_time, service_outbox, job_queue)
    accounts.encryption_policy = policy
    return accounts


async def _watch_recordings(accounts: AccountStore, open_recordings: Iterable[Watch]) -> None:
    async def watch_recording(watch: Watch) -> None:
        with suppress(AccountClosedError):
            await conversation_cutover.watch_open_recording(accounts, watch)

    await gather_with_limit(MAX_CONCURRENT_WRITES, map(watch_recording, open_recordings))


async def _index_conversation_shares(
    accounts: AccountStore, shared: list[tuple[str, str]], redis_owners: Mapping[str, str], report: CutoverReport
) -> None:
    """The rows decide what is shared. Redis decides only between accounts that have the same conversation id."""
    shared_keys = set(shared)

    async def index_share(uid: str, conversation_id: str) -> None:
        owner_uid = redis_owners.get(conversation_id, uid)
        if owner_uid != uid:
            report.skip_conversation_share(conversation_id, f"the link belongs to account {owner_uid}, not {uid}")
            return
        try:
            await accounts.open_shared_account(uid)
            if not report.is_dry_run:
                await conversation_cutover.index_share(accounts, uid, conversation_id)
        except AccountClosedError:
            report.skip_conversation_share(conversation_id, ACCOUNT_DELETED_REASON)
        else:
            report.conversation_share_count += 1

    await gather_with_limit(
        MAX_CONCURRENT_WRITES, (index_share(uid, conversation_id) for uid, conversation_id in shared)
    )
    for conversation_id, uid in redis_owners.items():
        if (uid, conversation_id) not in shared_keys:
            report.skip_conversation_share(conversation_id, "it is in Redis, but its row is private or deleted")


async def _import_task_shares(accounts: AccountStore, shares: Iterable[UpstreamShare], report: CutoverReport) -> None:
    async def import_task_share(share: UpstreamShare) -> None:
        try:
            await import_share(accounts, share, dry_run=report.is_dry_run)
        except AccountClosedError:
            report.skip_task_share(share.token, ACCOUNT_DELETED_REASON)
        else:
            report.task_share_count += 1

    await gather_with_limit(MAX_CONCURRENT_WRITES, map(import_task_share, shares))
