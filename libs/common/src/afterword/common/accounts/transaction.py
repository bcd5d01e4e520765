"""Access to an account's documents. Every read and write checks the fence first.

Rows are decrypted when they are read and encrypted when they are written, so callers see only plaintext.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from datetime import datetime
from itertools import batched

from google.protobuf.message import Message

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.fence import Fence, build_background_owner, build_fence_path
from afterword.common.accounts.head import HEADS, Head
from afterword.common.background.jobs import JobQueue
from afterword.common.background.outbox import Outbox
from afterword.common.background.scheduling import yield_to_requests
from afterword.common.clock import Clock
from afterword.common.crypto import Cipher, get_cipher
from afterword.common.encryption.policy import ACCOUNTS_COLLECTION, EncryptionPolicy, Layout
from afterword.common.encryption.values import build_rewrite_times, decrypt_row
from afterword.common.errors import UnavailableError
from afterword.common.locks import KeyedLock
from afterword.common.store import Document, DocumentStore, Query, Reader, Row, Transaction, build_path, run_transaction

REWRITE_JOB = "rewrite_encrypted_fields"
DECRYPTION_BATCH_SIZE = 100
_in_transaction = ContextVar("in_account_transaction", default=False)


def build_account_root(uid: str) -> str:
    return build_path(ACCOUNTS_COLLECTION, uid)


class Account(Reader):
    """An account that the fence has admitted, as of one head."""

    def __init__(self, accounts: AccountStore, reader: Reader, owner: Owner, generation: int, head: Head) -> None:
        self._accounts = accounts
        self._reader = reader
        self.owner = owner
        self.uid = owner.uid
        self.generation = generation
        self.head = head
        self.root = build_account_root(owner.uid)
        self.now: datetime = accounts.clock()

    @property
    def cipher(self) -> Cipher:
        return get_cipher(self._accounts.encryption_secret, self.uid)

    @property
    def background_owner(self) -> Owner:
        """For follow-up calls that must see all of the owner's data and must not outlive this generation."""
        return build_background_owner(self.uid, self.generation)

    def build_path(self, *segments: str) -> str:
        return f"{self.root}/{build_path(*segments)}"

    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        await yield_to_requests()
        cipher = self.cipher
        return [decrypt_row(row, cipher) if row else None for row in await self._reader.get_many(paths)]

    async def query(self, query: Query) -> list[Row]:
        await yield_to_requests()
        cipher = self.cipher
        rows = list[Row]()
        for batch in batched(await self._reader.query(query), DECRYPTION_BATCH_SIZE):
            if rows:
                await yield_to_requests()
            rows += [decrypt_row(row, cipher) for row in batch]
        return rows

    async def count(self, query: Query) -> int:
        return await self._reader.count(query)


class AccountTransaction(Account):
    """One change to an account: its documents, events and jobs commit together or not at all.

    The commit fails if the head has advanced, so query results are serializable too.
    Gets see this transaction's own writes; queries do not.
    """

    def __init__(self, accounts: AccountStore, tx: Transaction, owner: Owner, generation: int, head: Head) -> None:
        super().__init__(accounts, tx, owner, generation, head)
        self.raw = tx
        """Reads and writes rows in their stored form. Only the encryption migration needs it."""
        self.delete = tx.delete
        self.after_commit = tx.after_commit

    def put(self, path: str, data: Document) -> None:
        self.raw.put(path, self._encrypt_document(path, data, merge=False))

    def update(self, path: str, fields: Document) -> None:
        """See `Transaction.update`."""
        self.raw.update(path, self._encrypt_document(path, fields, merge=True))

    def preserve_update_time(self, path: str, updated_at: datetime) -> None:
        """Give the row a new version, but keep `updated_at` as its `Row.updated_at`. Call after other writes to it."""
        self.raw.update(path, build_rewrite_times(updated_at))

    def publish(self, event: Message) -> None:
        self._accounts.outbox.add(self.raw, self.background_owner, event)

    def enqueue_job(
        self, kind: str, payload: Document | None = None, *, key: str = "", run_at: datetime | None = None
    ) -> None:
        """See `JobQueue.enqueue`."""
        self._accounts.jobs.enqueue(self.raw, self.background_owner, kind, payload, key=key, run_at=run_at)

    def _encrypt_document(self, path: str, data: Document, *, merge: bool) -> Document:
        policy = self._accounts.encryption_policy
        return policy.encrypt_document(path, data, self.cipher, merge=merge) if policy else data


class AccountStore:
    def __init__(
        self, service: str, store: DocumentStore, encryption_secret: str, clock: Clock, outbox: Outbox, jobs: JobQueue
    ) -> None:
        self._service = service
        self._store = store
        self.encryption_secret = encryption_secret
        self.clock = clock
        self.outbox = outbox
        self.jobs = jobs
        self.encryption_policy: EncryptionPolicy | None = None
        """Set by `enable_encryption`."""
        self._account_lock = KeyedLock[str]()

    async def open_account(self, owner: Owner) -> Account:
        """Read the fence and the head in one round trip. Raises AccountClosedError."""
        generation, head = await self._read_admitted_state(self._store, owner)
        return Account(self, self._store, owner, generation, head)

    async def open_shared_account(self, uid: str) -> Account:
        """Open the current generation without a credential, for a share link. Raises AccountClosedError in a wipe."""
        fence = Fence.from_row(await self._store.get(build_fence_path(uid)))
        return await self.open_account(build_background_owner(uid, fence.generation))

    async def run_transaction[T](self, owner: Owner, attempt: Callable[[AccountTransaction], Awaitable[T]]) -> T:
        """Run `attempt` and commit. It reruns on contention, so it makes no RPC and has no other effect.

        Raises RuntimeError inside another account transaction, where it would deadlock or repeat its effects.
        """
        if _in_transaction.get():
            raise RuntimeError("run_transaction was called inside another account transaction")

        async def run_fenced(tx: Transaction) -> T:
            generation, head = await self._read_admitted_state(tx, owner)
            account = AccountTransaction(self, tx, owner, generation, head)
            with _in_transaction.set(True):
                result = await attempt(account)
            self._advance_head(account)
            return result

        async with self._account_lock.acquire(owner.uid):
            return await run_transaction(self._store, run_fenced)

    def _advance_head(self, account: AccountTransaction) -> None:
        """Also enqueues the migration if the account's previous write used another layout."""
        layout = self.encryption_policy.layout if self.encryption_policy else Layout.STANDALONE
        prefix = f"{account.root}/"
        changed_paths = [path.removeprefix(prefix) for path in account.raw.writes if path.startswith(prefix)]
        layout_changed = account.head.layout not in (None, layout)
        if layout_changed:
            account.enqueue_job(REWRITE_JOB)
        if changed_paths or layout_changed:
            account.head.advance(account.raw, changed_paths, layout)

    async def _read_admitted_state(self, reader: Reader, owner: Owner) -> tuple[int, Head]:
        """Return the account's generation and head. Raises AccountClosedError unless the fence admits `owner`."""
        head_path = f"{build_account_root(owner.uid)}/{HEADS}/{self._service}"
        try:
            fence_row, head_row = await reader.get_many([build_fence_path(owner.uid), head_path])
        except UnavailableError as error:
            raise UnavailableError(
                error.message, detail={"code": "account_deletion_state_unavailable", "retryable": True}
            ) from error
        fence = Fence.from_row(fence_row)
        fence.require_open(owner)
        return fence.generation, Head.from_row(head_path, head_row)
