"""Withholds restricted tasks and Candidates from a caller without the grant, and reports each omission."""

from collections.abc import Callable, Iterable, Iterator

from google.protobuf.message import Message

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.rpc.withheld import record_withheld
from afterword.policy.access import can_read_restricted
from afterword.tasks.domain.disclosure import can_read_candidate, can_read_task
from afterword.tasks.storage.collection_cache import CacheEntry, CollectionCache


def filter_task(owner: Owner, task: ActionItem | None) -> ActionItem | None:
    """Return None for a task that `owner` may not read, as for one that does not exist."""
    if task is None or can_read_task(owner, task):
        return task
    record_withheld()
    return None


def filter_tasks(owner: Owner, tasks: Iterable[ActionItem]) -> list[ActionItem]:
    return [task for task in tasks if filter_task(owner, task)]


def filter_candidate(owner: Owner, candidate: Candidate | None) -> Candidate | None:
    """Return None for a Candidate that `owner` may not read, as for one that does not exist."""
    if candidate is None or can_read_candidate(owner, candidate):
        return candidate
    record_withheld()
    return None


def filter_entries[M: Message](
    owner: Owner, cache: CollectionCache[M], entries: Iterable[CacheEntry[M]], is_restricted: Callable[[M], bool]
) -> Iterator[CacheEntry[M]]:
    """Filter `entries` of `cache` lazily, so that a page classifies and reports only the records up to its end."""

    def is_readable(entry: CacheEntry[M]) -> bool:
        is_withheld = cache.evaluate_predicate(entry, is_restricted)
        if is_withheld:
            record_withheld()
        return not is_withheld

    return iter(entries) if can_read_restricted(owner) else filter(is_readable, entries)
