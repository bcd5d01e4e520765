"""Use cases that read Candidates. Only those of the current generation are visible."""

from collections.abc import Hashable, Iterator
from itertools import islice

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.api.tasks.v1.candidate_service_pb2 import ListCandidatesRequest
from afterword.common.accounts.transaction import Account
from afterword.common.errors import NotFoundError, UnavailableError
from afterword.tasks.app import visibility
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.pagination import Page, build_page
from afterword.tasks.app.planning import task_links
from afterword.tasks.domain.candidate import is_suggestible, require_unlocked_candidate
from afterword.tasks.domain.disclosure import is_restricted_candidate
from afterword.tasks.domain.planning.subjects import build_candidate_dedupe_key
from afterword.tasks.domain.suggestions import MAX_CANDIDATES_CONSIDERED, select_suggestions
from afterword.tasks.storage import candidates

DEFAULT_PAGE_SIZE = 100


async def get_account_generation(dependencies: TaskDependencies, owner: Owner) -> int | None:
    """Return the generation that Candidate writes must state, or None if the control row is unavailable."""
    account = await dependencies.accounts.open_account(owner)
    try:
        return await get_generation(account)
    except UnavailableError:
        return None


async def get_candidate(dependencies: TaskDependencies, owner: Owner, candidate_id: str) -> Candidate:
    """Raises NotFoundError or LockedError."""
    account = await dependencies.accounts.open_account(owner)
    candidate = visibility.filter_candidate(owner, await candidates.get_candidate(account, candidate_id))
    if candidate is None or candidate.account_generation != await get_generation(account):
        raise NotFoundError("Candidate not found")
    return require_unlocked_candidate(candidate)


async def list_candidates(
    dependencies: TaskDependencies, owner: Owner, request: ListCandidatesRequest
) -> Page[Candidate]:
    """List unlocked Candidates, newest first. With `request.surface`, return the Suggested list as a single page."""
    account = await dependencies.accounts.open_account(owner)
    generation = await get_generation(account)
    limit = request.limit or DEFAULT_PAGE_SIZE
    if request.surface:
        suggestions = await _list_suggestions(dependencies, account, generation)
        return Page(suggestions[:limit])
    group = candidates.build_status_group(generation, request.status)
    return build_page(await _iterate_visible(dependencies, account, group), request.offset, limit)


async def _list_suggestions(dependencies: TaskDependencies, account: Account, generation: int) -> list[Candidate]:
    visible = await _iterate_visible(dependencies, account, candidates.build_status_group(generation))
    newest = list(islice(visible, MAX_CANDIDATES_CONSIDERED))
    if not any(map(is_suggestible, newest)):
        return []
    suppressed_keys = await task_links.list_suppressed_keys(account, generation)
    if await get_generation(account) != generation:
        raise NotFoundError("Not found")

    def is_suppressed(candidate: Candidate) -> bool:
        return build_candidate_dedupe_key(candidate.candidate_id) in suppressed_keys

    return select_suggestions(newest, is_suppressed, account.now)


async def _iterate_visible(dependencies: TaskDependencies, account: Account, group: Hashable) -> Iterator[Candidate]:
    """The iterator reads the cache, so consume it before the next await."""
    cached_candidates = await dependencies.candidate_cache.get(account)
    entries = cached_candidates.list_entries(group)
    visible_entries = visibility.filter_entries(account.owner, cached_candidates, entries, is_restricted_candidate)
    return (entry.record for entry in visible_entries)
