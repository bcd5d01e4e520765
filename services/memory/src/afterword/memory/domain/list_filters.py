"""The filters that list and match requests apply to list entries."""

import re
from collections.abc import Callable

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.common.errors import FailedPreconditionError
from afterword.memory.domain import classification, policy
from afterword.memory.domain.list_entries import ListEntry
from afterword.policy.access import can_read_restricted, can_read_secrets

type EntryFilter = Callable[[ListEntry], bool]
type _MemoryPredicate = Callable[[Memory], bool]
MIN_ASCII_WORD_LENGTH = 3


class RestrictedFilter:
    """Wraps `inner_filter` for one scan. Rejects and counts the restricted entries that `owner` may not read."""

    def __init__(self, owner: Owner, inner_filter: EntryFilter, offset: int = 0) -> None:
        self._can_read_restricted = can_read_restricted(owner)
        self._inner_filter = inner_filter
        self._remaining_offset = offset
        self.withheld_count = 0
        """Excludes entries before `offset`, which belong to previous pages."""

    def __call__(self, entry: ListEntry) -> bool:
        if not self._inner_filter(entry):
            return False
        if self._can_read_restricted or not entry.is_restricted:
            self._remaining_offset -= 1
            return True
        if self._remaining_offset <= 0:
            self.withheld_count += 1
        return False


def build_list_filter(request: ListMemoriesRequest) -> EntryFilter:
    """Raises FailedPreconditionError for an unknown category or device scope."""
    predicates = [*_build_attribute_predicates(request), *_build_time_predicates(request)]
    includes_archive = request.include_archive and policy.is_first_party(request.owner)

    def is_in_listed_layer(entry: ListEntry) -> bool:
        return includes_archive or not entry.is_archived

    def is_match(entry: ListEntry) -> bool:
        if not is_in_listed_layer(entry):
            return False
        memory = entry.to_item().memory
        return all(predicate(memory) for predicate in predicates)

    return is_match if predicates else is_in_listed_layer  # The second deserializes no entry.


def build_word_filter(owner: Owner, query: str) -> EntryFilter:
    """Accept an entry if the text that `owner` may read contains any word of `query`, or if `query` has none."""
    # Short ASCII words are mostly stop words, but two characters form a whole word in Japanese.
    words = re.split(r"[\s.,]+", query.casefold())
    significant_words = [word for word in words if len(word) >= MIN_ASCII_WORD_LENGTH or not word.isascii()]
    pattern = re.compile("|".join(map(re.escape, significant_words)))
    if can_read_secrets(owner):
        return lambda entry: bool(pattern.search(entry.folded_text))
    return lambda entry: bool(pattern.search(entry.masked_folded_text))


def _build_attribute_predicates(request: ListMemoriesRequest) -> list[_MemoryPredicate]:
    categories = _parse_categories(request)
    device_id = _parse_device_scope(request)
    predicates: list[_MemoryPredicate] = []
    if device_id:
        predicates.append(lambda memory: policy.is_on_device(memory, device_id))
    if categories:
        predicates.append(lambda memory: memory.category in categories)
    if request.HasField("reviewed"):
        predicates.append(lambda memory: memory.reviewed == request.reviewed)
    if request.HasField("manually_added"):
        predicates.append(lambda memory: memory.manually_added == request.manually_added)
    if request.HasField("include_locked") and not request.include_locked:
        predicates.append(lambda memory: not memory.is_locked)
    if request.HasField("include_activity") and not request.include_activity:
        predicates.append(lambda memory: not classification.is_screen_activity(memory))
    if request.HasField("include_sensitive") and not request.include_sensitive:
        predicates.append(lambda memory: memory.data_protection_level in ("", "standard", "none"))
    return predicates


def _build_time_predicates(request: ListMemoriesRequest) -> list[_MemoryPredicate]:
    predicates: list[_MemoryPredicate] = []
    if request.HasField("updated_after"):
        updated_after = request.updated_after.ToMicroseconds()
        predicates.append(lambda memory: memory.updated_at.ToMicroseconds() >= updated_after)
    if request.HasField("created_after"):
        created_after = request.created_after.ToMicroseconds()
        predicates.append(lambda memory: memory.created_at.ToMicroseconds() >= created_after)
    if request.HasField("created_before"):
        created_before = request.created_before.ToMicroseconds()
        predicates.append(lambda memory: memory.created_at.ToMicroseconds() <= created_before)
    return predicates


def _parse_categories(request: ListMemoriesRequest) -> set[str]:
    for name in request.categories:
        if name not in classification.CATEGORIES:
            expected = ", ".join(classification.CATEGORIES)
            raise FailedPreconditionError(f"Invalid category {name!r}. Expected one of: {expected}.")
    return set(map(classification.normalize_category, request.categories))


def _parse_device_scope(request: ListMemoriesRequest) -> str:
    """Return the device id to filter on, or "" for all devices."""
    match request.device_scope.strip().lower() or "all":
        case "all":
            return ""
        case "current" if request.owner.device_id:
            return request.owner.device_id
        case "current":
            raise FailedPreconditionError("device_scope=current requires X-App-Platform and X-Device-Id-Hash headers")
        case "explicit" if request.client_device_id.strip():
            return request.client_device_id.strip()
        case "explicit":
            raise FailedPreconditionError("device_scope=explicit requires client_device_id query parameter")
    raise FailedPreconditionError("device_scope must be one of: all, current, explicit")
