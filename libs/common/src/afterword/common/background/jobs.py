"""Stored jobs: committed with the change that needs them, run under a lease, and retried until they end.

A job is a row in `jobs_{service}`. It is due at `due_at`, which each lease renewal extends, so a job whose process
died becomes due again. A job that repeatedly fails, stalls or crashes its process becomes a dead letter: it loses
`due_at` and gains `dead_at`.
"""

import asyncio
import hashlib
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from opentelemetry.trace import SpanKind

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.fence import build_background_owner
from afterword.common.background.job_crashes import MAX_CRASHES, SUSPECT_CRASHES, count_crashes, get_suspect_lock
from afterword.common.background.job_polling import POLL_PAGE_SIZE, DueJobScanner
from afterword.common.background.progress import ProgressTracker
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.clock import EPOCH, Clock
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.common.locks import KeyedLock
from afterword.common.retry import Backoff
from afterword.common.settings import SERVICES
from afterword.common.store import (
    DELETE,
    Document,
    DocumentStore,
    Index,
    Transaction,
    Unindexed,
    escape_path_segment,
    run_transaction,
)
from afterword.common.store.batching import commit_in_batches
from afterword.common.telemetry import describe_error, describe_suspended_task, get_trace_carrier, meter, start_span

LEASE_DURATION = timedelta(seconds=10)
RENEW_SECONDS = 3
MAX_IDLE_RENEWALS = 100
"""The stall timeout, 5 minutes: an attempt fails after this many lease renewals without progress."""
CANCEL_TIMEOUT_SECONDS = 5
OUTAGE_RETRY_SECONDS = 0.5
MAX_FAILURES = 8
INITIAL_RETRY_SECONDS = 0.2
MIN_RETRY_CEILING_SECONDS = 5
MAX_RETRY_DELAY = timedelta(minutes=5)
AGE_TO_RETRY_CEILING_RATIO = 20
MAX_CONCURRENT_JOBS = 16
MAX_CONCURRENT_JOBS_PER_ACCOUNT = 3

log = logging.getLogger(__name__)
_attempt_counter = meter.create_counter("afterword.jobs.attempts", description="Job attempts, by kind and outcome")


class JobTable:
    def __init__(self, service: str) -> None:
        self.collection = f"jobs_{service}"
        self.due_index = Index(self.collection, order=("due_at",))
        self.dead_letter_index = Index(self.collection, order=("dead_at",))
        self.account_index = Index(self.collection, equal=("uid",))
        Unindexed(self.collection)

    def build_path(self, job_id: str) -> str:
        return f"{self.collection}/{escape_path_segment(job_id)}"


JOB_TABLES = {service: JobTable(service) for service in SERVICES}


@dataclass(frozen=True, slots=True)
class Job:
    kind: str
    owner: Owner
    payload: Document
    attempt: int
    """Counts from 1, crashes and outages included."""
    failures: int = 0
    """Previous attempts that stalled, crashed or raised anything but UnavailableError. A dead letter has at least 6."""


type JobHandler = Callable[[Job], Awaitable[None]]


class JobStalledError(Exception):
    """An attempt made no progress. The message has the code locations at which it was waiting."""


class _IsolationRequiredError(Exception):
    """The job is suspected of killing its process, so it may be claimed only under the suspect lock."""


class JobQueue:
    def __init__(self, table: JobTable, store: DocumentStore, clock: Clock, background: BackgroundTasks) -> None:
        self._table = table
        self._store = store
        self._clock = clock
        self._background = background
        self._handlers: dict[str, JobHandler] = {}
        self._kinds_retried_forever: set[str] = set()
        self._scanner = DueJobScanner(table.due_index, store)
        self._scheduled_paths: set[str] = set()
        """Jobs that are waiting or running in this process."""
        self._pending_paths: set[str] = set()
        """Scheduled jobs that need a claim attempt: not yet tried, or enqueued again since the last one."""
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_JOBS)
        self._account_slots = KeyedLock[str](MAX_CONCURRENT_JOBS_PER_ACCOUNT)

    def register_handler(self, kind: str, handler: JobHandler, *, retry_forever: bool = False) -> None:
        """`handler` may run again after any step, so it reads its progress from the store.

        AccountClosedError ends the job. UnavailableError is retried without limit. Any other error, or a stall (see
        `progress`), is retried until `MAX_FAILURES` makes the job a dead letter, as do `MAX_CRASHES` consecutive
        crashes. With `retry_forever`, the job never becomes a dead letter.
        """
        self._handlers[kind] = handler
        if retry_forever:
            self._kinds_retried_forever.add(kind)

    def enqueue(
        self,
        tx: Transaction,
        owner: Owner,
        kind: str,
        payload: Document | None = None,
        *,
        key: str = "",
        run_at: datetime | None = None,
    ) -> None:
        """Schedule a run that starts after `tx` commits. `payload` holds ids, never user content.

        An account has one job for each `kind` and `key`. Enqueuing it again replaces `payload` and `run_at`; if it is
        running, it finishes and then runs again.
        """
        now = self._clock()
        job_id = hashlib.sha256(repr((owner.uid, kind, key)).encode()).hexdigest()[:32]
        path = self._table.build_path(job_id)
        run_at = run_at or now
        job = {"kind": kind, "uid": owner.uid, "generation": owner.generation, "payload": payload or {}}
        request = {"request": uuid.uuid4().hex, "run_at": run_at, "due_at": run_at, "trace": get_trace_carrier()}
        tx.update(path, job | request | {"attempts": 0, "failures": 0, "dead_at": DELETE, "error": DELETE})
        if run_at <= now:
            tx.after_commit(lambda: self._schedule_job(path, owner.uid))

    async def poll(self) -> None:
        async for page in self._scanner.scan(self._clock()):
            for row in page:
                if row.path not in self._scheduled_paths:
                    self._schedule_job(row.path, row.data["uid"])

    async def delete_account_jobs(self, uid: str, except_kind: str = "") -> bool:
        """Delete a batch of the account's jobs, except those of kind `except_kind`.

        Returns False if more may remain, or if one of them holds a lease on any replica.
        """
        leased_counts = []

        async def delete_idle_jobs(paths: Sequence[str], tx: Transaction) -> int:
            rows = [row for row in await tx.get_many(paths) if row and row.data["kind"] != except_kind]
            idle_rows = [row for row in rows if not self._is_leased(row.data)]
            for row in idle_rows:
                tx.delete(row.path)
            return len(rows) - len(idle_rows)

        async def commit_batch(paths: Sequence[str]) -> None:
            leased_counts.append(await run_transaction(self._store, partial(delete_idle_jobs, paths)))

        query = self._table.account_index.build_query("", uid, limit=POLL_PAGE_SIZE, fields=())
        job_paths = [row.path for row in await self._store.query(query)]
        await commit_in_batches(job_paths, commit_batch)
        return not any(leased_counts) and len(job_paths) < POLL_PAGE_SIZE

    def _is_leased(self, job: Document) -> bool:
        return bool(job.get("leased_until", EPOCH) > self._clock())

    def _schedule_job(self, path: str, uid: str) -> None:
        self._pending_paths.add(path)
        if path not in self._scheduled_paths:
            self._scheduled_paths.add(path)
            self._background.spawn(self._run_scheduled_job(path, uid))

    async def _run_scheduled_job(self, path: str, uid: str) -> None:
        try:
            await self._run_while_pending(path, uid, is_isolated=False)
        except _IsolationRequiredError:
            self._pending_paths.add(path)
            await self._run_while_pending(path, uid, is_isolated=True)
        finally:
            self._scheduled_paths.remove(path)
            self._pending_paths.discard(path)

    async def _run_while_pending(self, path: str, uid: str, *, is_isolated: bool) -> None:
        isolation = get_suspect_lock() if is_isolated else nullcontext()
        async with isolation, self._account_slots.acquire(uid), self._slots:
            while path in self._pending_paths:
                self._pending_paths.remove(path)
                if job := await self._claim_job(path, is_isolated=is_isolated):
                    await self._run_claimed_job(path, job)

    def _is_claimable(self, job: Document) -> bool:
        return "due_at" in job and job["due_at"] <= self._clock() and not self._is_leased(job)

    async def _claim_job(self, path: str, *, is_isolated: bool) -> Document | None:
        """Take the lease and return the job's fields, or None if the job cannot run now."""

        async def take_lease(tx: Transaction) -> Document | None:
            row = await tx.get(path)
            if not row or not self._is_claimable(row.data):
                return None
            crashes = count_crashes(row.data)
            if crashes >= MAX_CRASHES:
                self._stop_crashing_job(tx, path, row.data["kind"])
                return None
            if crashes >= SUSPECT_CRASHES and not is_isolated:
                raise _IsolationRequiredError
            claim = {"holder": uuid.uuid4().hex, "attempts": row.data["attempts"] + 1, "crashes": crashes}
            tx.update(path, claim | self._build_lease_fields())
            return row.data | claim

        return await run_transaction(self._store, take_lease)

    def _stop_crashing_job(self, tx: Transaction, path: str, kind: str) -> None:
        """Make the job a dead letter. If it is enqueued, replayed or retried later, it gets one isolated attempt."""
        error = f"the process died during {MAX_CRASHES} consecutive attempts"
        retry = _build_release_fields(self._clock() + MAX_RETRY_DELAY) | {"crashes": MAX_CRASHES - 1, "error": error}
        tx.update(path, self._build_dead_letter_fields(kind, retry))
        tx.after_commit(lambda: log.error("job keeps killing its process", extra={"kind": kind}))

    def _build_dead_letter_fields(self, kind: str, retry: Document) -> Document:
        """Turn the fields of a retry into those of a dead letter, unless `kind` is retried forever."""
        return retry if kind in self._kinds_retried_forever else retry | {"due_at": DELETE, "dead_at": self._clock()}

    def _build_lease_fields(self) -> Document:
        until = self._clock() + LEASE_DURATION
        return {"leased_until": until, "due_at": until}

    async def _run_claimed_job(self, path: str, job: Document) -> None:
        try:
            is_recorded = await self._run_attempt(path, job)
        except UnavailableError:
            is_recorded = False
        if not is_recorded:
            await self._record_survival(path, job)

    async def _run_attempt(self, path: str, job: Document) -> bool:
        """Run the handler under the lease and store its outcome. Returns False if the lease was lost."""

        def renew_lease(tx: Transaction, _current: Document) -> None:
            tx.update(path, self._build_lease_fields())

        def release_lease(tx: Transaction, _current: Document) -> None:
            tx.update(path, _build_release_fields(self._clock()))

        progress = ProgressTracker()
        task = asyncio.create_task(self._call_handler(job, progress))
        try:
            while not await _wait_for_task(task, RENEW_SECONDS):
                if progress.count_idle_interval() > MAX_IDLE_RENEWALS:
                    break
                if not await self._update_if_held(path, job, renew_lease):
                    return False
            error = task.result() if task.done() else _report_stall(job, task)
        except asyncio.CancelledError:  # The service is stopping: let another replica take over immediately.
            await _cancel_task(task)
            with suppress(UnavailableError):
                await self._update_if_held(path, job, release_lease)
            raise
        finally:
            await _cancel_task(task)  # Also when renewal fails, since another replica may then claim the job.
        return await self._update_if_held(path, job, partial(self._record_outcome, path, job, error))

    async def _record_survival(self, path: str, job: Document) -> None:
        """Once the store is available, record that the lease expired because of an outage or a pause, not a crash."""

        async def reset_crash_count(tx: Transaction) -> None:
            if row := await tx.get(path):
                is_still_held = row.data.get("holder") == job["holder"]
                tx.update(path, {"crashes": 0} | (_build_release_fields(self._clock()) if is_still_held else {}))

        while True:
            with suppress(UnavailableError):
                return await run_transaction(self._store, reset_crash_count)
            await asyncio.sleep(OUTAGE_RETRY_SECONDS)

    async def _call_handler(self, job: Document, progress: ProgressTracker) -> Exception | None:
        progress.attach()
        kind = job["kind"]
        owner = build_background_owner(job["uid"], job["generation"])
        failures = job["failures"] + job["crashes"]
        try:
            with start_span(f"job {kind}", SpanKind.CONSUMER, job["trace"]):
                await self._handlers[kind](Job(kind, owner, job["payload"], job["attempts"], failures))
        except AccountClosedError:
            _attempt_counter.add(1, {"kind": kind, "outcome": "account_closed"})
        except Exception as error:
            _attempt_counter.add(
                1, {"kind": kind, "outcome": "waiting" if isinstance(error, UnavailableError) else "failed"}
            )
            log.warning("job attempt failed", exc_info=error, extra={"kind": kind, "attempt": job["attempts"]})
            return error
        else:
            _attempt_counter.add(1, {"kind": kind, "outcome": "done"})
        return None

    def _record_outcome(
        self, path: str, job: Document, error: Exception | None, tx: Transaction, current: Document
    ) -> None:
        """`job` is the row as it was claimed, and `current` is the row now."""
        now = self._clock()
        was_enqueued_again = current["request"] != job["request"]
        if was_enqueued_again:
            tx.update(path, _build_release_fields(max(now, current["run_at"])) | {"crashes": 0})
        elif error is None:
            tx.delete(path)
        else:
            tx.update(path, self._build_failure_fields(job, error, now))

    def _build_failure_fields(self, job: Document, error: Exception, now: datetime) -> Document:
        failure_count = job["failures"] + (0 if isinstance(error, UnavailableError) else 1)
        description = f"JobStalledError at {error}" if isinstance(error, JobStalledError) else describe_error(error)
        retry = _build_release_fields(now + _compute_retry_delay(job, now))
        retry |= {"failures": failure_count, "crashes": 0, "error": description}
        return retry if failure_count < MAX_FAILURES else self._build_dead_letter_fields(job["kind"], retry)

    async def _update_if_held(self, path: str, job: Document, update: Callable[[Transaction, Document], None]) -> bool:
        """Commit `update(tx, current row)`. Returns False, without calling it, if `job` has lost its lease."""

        async def apply_update(tx: Transaction) -> bool:
            row = await tx.get(path)
            if not row or row.data.get("holder") != job["holder"]:
                return False
            update(tx, row.data)
            return True

        return await run_transaction(self._store, apply_update)


def _compute_retry_delay(job: Document, now: datetime) -> timedelta:
    """Exponential backoff under a ceiling that grows with the job's age, from 5 seconds to `MAX_RETRY_DELAY`."""
    age_seconds = (now - job["run_at"]).total_seconds()
    ceiling_seconds = max(MIN_RETRY_CEILING_SECONDS, age_seconds / AGE_TO_RETRY_CEILING_RATIO)
    backoff = Backoff(INITIAL_RETRY_SECONDS, min(ceiling_seconds, MAX_RETRY_DELAY.total_seconds()))
    return timedelta(seconds=backoff.compute_delay(job["attempts"]))


def _build_release_fields(due_at: datetime) -> Document:
    return {"holder": DELETE, "leased_until": DELETE, "due_at": due_at}


def _report_stall(job: Document, task: asyncio.Task[Exception | None]) -> JobStalledError:
    locations = describe_suspended_task(task)
    _attempt_counter.add(1, {"kind": job["kind"], "outcome": "stalled"})
    log.warning("job attempt stalled", extra={"kind": job["kind"], "attempt": job["attempts"], "at": locations})
    return JobStalledError(locations)


async def _cancel_task(task: asyncio.Task[Exception | None]) -> None:
    """Cancel `task`, and abandon it if it ignores the cancellation."""
    if not task.cancelling() and task.cancel():
        await asyncio.wait([task], timeout=CANCEL_TIMEOUT_SECONDS)


async def _wait_for_task(task: asyncio.Task[Exception | None], timeout_seconds: float) -> bool:
    """Return whether `task` finished within `timeout_seconds`. A timeout does not cancel it."""
    done, _ = await asyncio.wait([task], timeout=timeout_seconds)
    return bool(done)
