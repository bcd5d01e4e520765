"""Rewrites stored rows to the current `Layout`: after format 1, or when `AFTERWORD_UPSTREAM_URL` is set or unset.

One job for each account does the rewriting. It is enqueued by the account's first transaction under a new layout,
or by the sweep, which visits idle accounts. A row is rewritten only if its stored form differs from the policy's,
so every step is idempotent.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.head import HEADS
from afterword.common.accounts.transaction import REWRITE_JOB, Account, AccountTransaction
from afterword.common.backend import FORMAT_STAMP_PATH, UPGRADED_FROM
from afterword.common.background.jobs import Job
from afterword.common.encryption.policy import ACCOUNTS_COLLECTION, Collection, EncryptionPolicy
from afterword.common.encryption.values import build_rewrite_times, decrypt_row, is_encrypted
from afterword.common.errors import AccountClosedError, TooLargeError
from afterword.common.service import Service
from afterword.common.store import ContentionError, Document, Query, Row, Write, build_collection_query

type AccountHook = Callable[[Owner], Awaitable[None]]
PAGE_SIZE = 50
PAGES_PER_JOB_RUN = 10
SWEEP_INTERVAL_SECONDS = 60
SWEEP_PAGE_SIZE = 400
SWEEP_PASS_COUNT = 2
SWEEP_PASS_DELAY = timedelta(hours=1)
"""The second pass finds what replicas with the previous layout wrote during a rolling update."""
log = logging.getLogger(__name__)


def enable_encryption(
    service: Service, collections: Iterable[Collection], after_rewrite: AccountHook | None = None
) -> None:
    """Encrypt the rows that `service` writes from now on, and migrate those that it stored in another layout.

    `after_rewrite` is the last step of each account's migration. It may run more than once.
    """
    policy = EncryptionPolicy(collections, has_upstream=bool(service.network.upstream_url))
    service.accounts.encryption_policy = policy
    service.jobs.register_handler(REWRITE_JOB, _AccountRewriter(service, policy, after_rewrite).run_job)
    service.add_periodic_task(_AccountSweep(service, policy).run_due_pass, SWEEP_INTERVAL_SECONDS)


class _AccountRewriter:
    def __init__(self, service: Service, policy: EncryptionPolicy, after_rewrite: AccountHook | None) -> None:
        self._accounts = service.accounts
        self._documents = service.documents
        self._policy = policy
        self._after_rewrite = after_rewrite
        self._collections = [collection for collection in policy.collections if collection.only != ()]

    async def run_job(self, job: Job) -> None:
        """Rewrites up to `PAGES_PER_JOB_RUN` pages, then enqueues itself with the position that it reached."""
        account = await self._accounts.open_account(job.owner)
        page_count = 0
        if account.head.layout not in (None, self._policy.layout):  # A replica with other settings wrote last.
            await self._accounts.run_transaction(job.owner, _enqueue_rewrite)
            return
        start_collection = job.payload.get("collection", "")
        start_id = job.payload.get("after_id")
        top_level_collections = [collection for collection in self._collections if not collection.parents]
        for collection in sorted(top_level_collections, key=lambda collection: collection.name):
            if collection.name < start_collection:
                continue
            after_id = start_id if collection.name == start_collection else None
            async for page in self._read_pages(account, collection, after_id):
                await self._rewrite_with_children(account, collection, page)
                page_count += 1
                if page_count >= PAGES_PER_JOB_RUN and len(page) == PAGE_SIZE:
                    position = {"collection": collection.name, "after_id": page[-1].id}
                    await self._accounts.run_transaction(job.owner, partial(self._enqueue_continuation, position))
                    return
        if self._after_rewrite:
            await self._after_rewrite(job.owner)
        await self._documents.scrub()

    async def _enqueue_continuation(self, position: Document, tx: AccountTransaction) -> None:
        tx.enqueue_job(REWRITE_JOB, position, key=f"{position['collection']}/{position['after_id']}")

    async def _read_pages(
        self, account: Account, collection: Collection, after_id: str | None
    ) -> AsyncIterator[list[Row]]:
        """Yields the account's rows in `collection` in their stored form."""
        if collection.name == ACCOUNTS_COLLECTION:
            if profile := await self._documents.get(account.root):
                yield [profile]
            return
        query = _build_query(account, collection)
        query = replace(query, after=(after_id,) if after_id else None)
        async for page in self._documents.iterate_pages(query, PAGE_SIZE):
            yield page

    async def _rewrite_with_children(self, account: Account, collection: Collection, page: list[Row]) -> None:
        await self._rewrite_page(account, page)
        children = [child for child in self._collections if collection.name in child.parents]
        for row in page:
            for child in children:
                query = build_collection_query(row.path, child.name)
                async for child_page in self._documents.iterate_pages(query, PAGE_SIZE):
                    await self._rewrite_page(account, child_page)

    async def _rewrite_page(self, account: Account, page: list[Row]) -> None:
        if outdated_paths := [row.path for row in page if self._compute_changes(account, row)]:
            await self._rewrite_paths(account, outdated_paths)

    async def _rewrite_paths(self, account: Account, paths: Sequence[str]) -> None:
        async def rewrite_rows(tx: AccountTransaction) -> None:
            for row in await tx.raw.get_many(paths):
                if row and (changes := self._compute_changes(tx, row)):
                    tx.raw.update(row.path, changes)

        try:
            await self._accounts.run_transaction(account.owner, rewrite_rows)
        except TooLargeError:
            if len(paths) == 1:
                log.warning("row exceeds the document size limit when encrypted", extra={"path": paths[0]})
                return
            middle = len(paths) // 2
            await self._rewrite_paths(account, paths[:middle])
            await self._rewrite_paths(account, paths[middle:])

    def _compute_changes(self, account: Account, row: Row) -> Document:
        """Returns the fields to merge into the stored `row`; none if it already has the current layout."""
        decrypted = decrypt_row(row, account.cipher)
        expected = self._policy.encrypt_document(row.path, decrypted.data, account.cipher)
        changes = {
            name: value
            for name, value in expected.items()
            if name not in row.data or is_encrypted(value) != is_encrypted(row.data[name])
        }
        return changes | build_rewrite_times(decrypted.updated_at) if changes else {}


def _build_query(account: Account, collection: Collection) -> Query:
    if collection.owner_index:
        return collection.owner_index.build_query("", account.uid)
    return build_collection_query(account.root, collection.name)


class _AccountSweep:
    """Enqueues the job for every account that has a head. Its state is `afterword/encryption_{service}`."""

    def __init__(self, service: Service, policy: EncryptionPolicy) -> None:
        self._accounts = service.accounts
        self._documents = service.documents
        self._layout = policy.layout
        self._state_path = f"afterword/encryption_{service.name}"

    async def run_due_pass(self) -> None:
        with suppress(ContentionError):  # Another replica advanced the state, and continues the pass.
            while await self._advance_state():
                pass

    async def _advance_state(self) -> bool:
        """Performs one step and commits the new state. Returns False if no step is due."""
        row, stamp = await self._documents.get_many([self._state_path, FORMAT_STAMP_PATH])
        now = self._accounts.clock()
        if row is None or row.data["layout"] != self._layout:
            has_other_layout = row is not None or (stamp is not None and UPGRADED_FROM in stamp.data)
            passes_left = SWEEP_PASS_COUNT if has_other_layout else 0
            state = {"layout": self._layout.value, "passes_left": passes_left, "due_at": now, "after_path": ""}
        elif row.data["passes_left"] and row.data["due_at"] <= now:
            state = row.data | await self._sweep_page(row.data)
        else:
            return False
        expected_versions = {self._state_path: row.version if row else None}
        await self._documents.commit([Write(self._state_path, state)], expected_versions)
        return bool(state["passes_left"])

    async def _sweep_page(self, state: Document) -> Document:
        """Visits the accounts after `state["after_path"]`, and returns the changes to `state`."""
        head_paths = await self._documents.list_group_paths(HEADS, state["after_path"], SWEEP_PAGE_SIZE)
        for uid in dict.fromkeys(path.split("/")[1] for path in head_paths):
            with suppress(AccountClosedError):
                account = await self._accounts.open_shared_account(uid)
                if account.head.layout != self._layout:
                    await self._accounts.run_transaction(account.owner, _enqueue_rewrite)
        if len(head_paths) == SWEEP_PAGE_SIZE:
            return {"after_path": head_paths[-1]}
        next_due_at = self._accounts.clock() + SWEEP_PASS_DELAY
        return {"after_path": "", "passes_left": state["passes_left"] - 1, "due_at": next_due_at}


async def _enqueue_rewrite(tx: AccountTransaction) -> None:
    tx.enqueue_job(REWRITE_JOB)
