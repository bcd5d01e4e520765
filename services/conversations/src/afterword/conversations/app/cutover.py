"""The conversation steps of `afterword cutover`, which runs before any service has started."""

from dataclasses import dataclass, field

from afterword.common.accounts.transaction import AccountStore, AccountTransaction
from afterword.common.store import Reader
from afterword.conversations.domain.adoption import CapturePhase, Watch
from afterword.conversations.storage import shares, tombstones, watches
from afterword.conversations.storage.legacy import capture_rows
from afterword.conversations.storage.legacy.conversation_documents import decode_details
from afterword.conversations.storage.schema import is_live

SHARED_VISIBILITIES = ("shared", "public")
SCAN_PAGE_SIZE = 1000


@dataclass
class ConversationSurvey:
    row_count: int = 0
    shared: list[tuple[str, str]] = field(default_factory=list)
    """The uid and id of each live conversation that is not private."""
    open_recordings: list[Watch] = field(default_factory=list)


async def survey_conversations(documents: Reader) -> ConversationSurvey:
    """Read a few fields of every conversation of every account. Writes nothing."""
    survey = ConversationSurvey()
    query = capture_rows.ALL_ROWS_INDEX.build_query("", fields=("visibility", *capture_rows.PHASE_FIELDS))
    async for page in documents.iterate_pages(query, SCAN_PAGE_SIZE):
        for row in filter(is_live, page):
            if not (uid := capture_rows.get_owner_uid(row)):
                continue
            survey.row_count += 1
            if row.data.get("visibility") in SHARED_VISIBILITIES:
                survey.shared.append((uid, row.id))
            if capture_rows.is_written_by_upstream(row) and capture_rows.classify_row(row) is CapturePhase.OPEN:
                watch = Watch(uid, row.id, row.version, CapturePhase.OPEN, is_eligible=True, changed_at=row.updated_at)
                survey.open_recordings.append(watch)
    return survey


async def index_share(accounts: AccountStore, uid: str, conversation_id: str) -> None:
    """Make the share index match the conversation's current row. Idempotent. Raises AccountClosedError."""

    async def apply_visibility(tx: AccountTransaction) -> None:
        row, _ = await tombstones.get_conversation_rows(tx, conversation_id)
        if row and is_live(row):
            await shares.sync_share(tx, decode_details(row.id, {"visibility": row.data.get("visibility")}))

    account = await accounts.open_shared_account(uid)
    await accounts.run_transaction(account.background_owner, apply_visibility)


async def watch_open_recording(accounts: AccountStore, watch: Watch) -> None:
    """Make the sweep adopt the recording when it completes, however old it is. Raises AccountClosedError."""

    async def save_if_missing(tx: AccountTransaction) -> None:
        if await watches.get_watch(tx, watch.uid, watch.conversation_id) is None:
            watches.save_watch(tx, watch, tx.now)

    account = await accounts.open_shared_account(watch.uid)
    await accounts.run_transaction(account.background_owner, save_if_missing)
