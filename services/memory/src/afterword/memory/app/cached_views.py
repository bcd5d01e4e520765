"""Access to the account's list cache and search index."""

from collections.abc import Awaitable, Callable

from afterword.common.accounts.transaction import Account
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.storage.list_cache import MemoryListCache
from afterword.memory.storage.search_index import MemorySearchIndex
from afterword.policy.access import AccessLevel

MAX_READ_ATTEMPTS = 3


async def read_list_cache[T](
    dependencies: MemoryDependencies, account: Account, read: Callable[[MemoryListCache, Account], Awaitable[T]]
) -> T:
    """Return the result of `read`, which is repeated if the account was written while it loaded rows.

    Such a write can materialise a row, which moves it to a stream that has already been read past its position.
    """
    for _ in range(MAX_READ_ATTEMPTS):
        cache = await dependencies.list_cache.get(account)
        previous_fetch_count = cache.fetch_count
        result = await read(cache, account)
        if cache.fetch_count == previous_fetch_count:
            break
        previous_sequence = account.head.sequence
        account = await dependencies.accounts.open_account(account.owner)
        if account.head.sequence == previous_sequence:
            await dependencies.list_cache.get(account)  # Updates the recorded size to include the loaded rows.
            break
    return result


async def get_search_index(dependencies: MemoryDependencies, account: Account) -> MemorySearchIndex:
    """Return the index of the text that `account.owner` may read."""
    return await dependencies.search_indexes[AccessLevel.from_owner(account.owner)].get(account)
