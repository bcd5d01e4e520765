"""The periodic sweep that finds the conversations that Omi's capture creates or changes.

Omi publishes no event and a row's update time cannot be queried, so the sweep has two parts. Stored cursors over
`created_at` and `finished_at` find new rows. Each row that they find gets a stored watch, which is compared with the
row's version until the recording has ended.
"""

import logging
from collections.abc import Awaitable
from datetime import datetime, timedelta

from afterword.common.accounts.transaction import AccountStore
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.common.store import Row
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.watching import update_watch
from afterword.conversations.domain.adoption import Watch, advance_cursors, compute_check_delay, list_scan_ranges
from afterword.conversations.storage import watches
from afterword.conversations.storage.legacy import capture_rows

type _WatchKey = tuple[str, str]
"""A uid and a conversation id."""
MAX_CONCURRENT_CHECKS = 16
log = logging.getLogger(__name__)


async def sweep_conversations(dependencies: ConversationDependencies, min_interval: timedelta) -> None:
    """Does nothing if any replica started a sweep within `min_interval`. A failed sweep advances no cursor."""
    now = dependencies.clock()
    state = await watches.ensure_sweep_state(dependencies.documents, now)
    if abs(now - state.swept_at) < min_interval:
        return
    cursors = advance_cursors(state.cursors, now)
    checked_keys = await _check_watches(dependencies, state.cutover_at, now)
    for low, high in list_scan_ranges(state.cursors, cursors):
        async for page in capture_rows.iterate_rows_between(dependencies.documents, low, high):
            await _watch_new_rows(dependencies, page, state.cutover_at, checked_keys)
    await watches.save_sweep_state(dependencies.documents, watches.SweepState(state.cutover_at, cursors, now))


async def watch_conversation(accounts: AccountStore, uid: str, conversation_id: str, cutover_at: datetime) -> None:
    """`update_watch` for the account's current generation. Raises AccountClosedError during a wipe."""
    account = await accounts.open_shared_account(uid)
    await update_watch(accounts, account.background_owner, conversation_id, cutover_at)


async def _watch_new_rows(
    dependencies: ConversationDependencies, rows: list[Row], cutover_at: datetime, checked_keys: set[_WatchKey]
) -> None:
    """Skips the rows in `checked_keys`, and adds the others to it."""

    async def watch_if_new(row: Row) -> None:
        uid = capture_rows.get_owner_uid(row)
        if uid is None or (uid, row.id) in checked_keys:
            return
        is_changed = capture_rows.is_written_by_upstream(row) and row.updated_at >= cutover_at
        if is_changed or capture_rows.is_eligible(row, cutover_at):
            checked_keys.add((uid, row.id))
            watch = await watches.get_watch(dependencies.documents, uid, row.id)
            if watch is None or watch.version < row.version:
                await watch_conversation(dependencies.accounts, uid, row.id, cutover_at)

    await gather_with_limit(MAX_CONCURRENT_CHECKS, (_isolate_failure(watch_if_new(row)) for row in rows))


async def _check_watches(dependencies: ConversationDependencies, cutover_at: datetime, now: datetime) -> set[_WatchKey]:
    """Check every due watch. Returns the keys of those that remain due, which the next sweep checks again."""
    active_keys = set()

    async def check_watch(watch: Watch) -> None:
        if compute_check_delay(watch, now) == timedelta(0):  # It stays due, so only a change needs a transaction.
            active_keys.add((watch.uid, watch.conversation_id))
            version = await capture_rows.get_version(dependencies.documents, watch.uid, watch.conversation_id)
            if version == watch.version:
                return
        await watch_conversation(dependencies.accounts, watch.uid, watch.conversation_id, cutover_at)

    async for page in watches.iterate_due_watches(dependencies.documents, now):
        await gather_with_limit(MAX_CONCURRENT_CHECKS, (_isolate_failure(check_watch(watch)) for watch in page))
    return active_keys


async def _isolate_failure(step: Awaitable[None]) -> None:
    """One invalid row must not stop the sweep for every account. Its watch or a later cursor retries it."""
    try:
        await step
    except AccountClosedError:
        pass
    except UnavailableError:
        raise
    except Exception:
        log.exception("cannot watch a conversation")
