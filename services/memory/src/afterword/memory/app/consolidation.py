"""Consolidates one batch of memories. RPCs, embeddings and model calls come first, and then one transaction."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, chain, islice

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.events_pb2 import RecurrenceSeen
from afterword.api.memory.v1.item_pb2 import PROCESSING_STATE_PROCESSED, Assertion, Item
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.errors import AccountClosedError, AfterwordError, ModelFailedError
from afterword.memory.app.cached_views import get_search_index
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.embeddings import add_missing_vectors
from afterword.memory.app.reviews import open_review
from afterword.memory.app.transactions import run_unit_of_work
from afterword.memory.clients import consolidator
from afterword.memory.domain import consolidation, fingerprints, lifecycle, policy, recurrence, topics
from afterword.memory.domain.consolidation import Decision, Outcome, Route
from afterword.memory.storage import memories
from afterword.memory.storage.search_index import MemorySearchIndex
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork

EXTRACTION_BATCH_SIZE = 200
MAX_LEGACY_CONFLICTS = 8
MAX_CONFLICT_SEARCH_HITS = 200
MAX_CANDIDATE_SEARCH_HITS = 4 * consolidator.MAX_CANDIDATES
log = logging.getLogger(__name__)


@dataclass
class _PreparedBatch:
    """The results computed before the transaction. Each applies only if its item's revision has not changed."""

    items: list[Item]
    context_items: dict[str, Item] = field(default_factory=dict)
    """Memories outside the batch that a lookup by topic key would not find."""
    model_decisions: dict[str, Decision] = field(default_factory=dict)


async def consolidate_items(dependencies: MemoryDependencies, owner: Owner, items: list[Item]) -> Counter[Outcome]:
    """Route each of `items`, and count the outcomes. Items that need an unavailable extraction are deferred."""
    account = await dependencies.accounts.open_account(owner)
    batch = _PreparedBatch(items)
    try:
        await _add_batch_assertions(dependencies, account, batch)
        await _add_legacy_conflicts(dependencies, account, batch)
    except AccountClosedError:
        raise
    except AfterwordError as error:
        log.info("extraction failed, so the memories that need it are deferred", exc_info=error)
        _remove_deferred_items(batch)
    await add_missing_vectors(dependencies, account, batch.items)
    await _add_model_decisions(dependencies, account, batch)
    outcomes = await run_unit_of_work(dependencies, owner, partial(_apply_batch, batch))
    return outcomes + Counter({Outcome.DEFERRED: len(items) - len(batch.items)})


async def _add_batch_assertions(dependencies: MemoryDependencies, account: Account, batch: _PreparedBatch) -> None:
    submitted_items = [item for item in batch.items if item.submitted and lifecycle.is_short_term(item)]
    await _add_missing_assertions(dependencies, account, submitted_items)
    for item in filter(lifecycle.is_pending, batch.items):
        item.processing_state = PROCESSING_STATE_PROCESSED


async def _add_legacy_conflicts(dependencies: MemoryDependencies, account: Account, batch: _PreparedBatch) -> None:
    """Omi's rows have no topic key, so those that the batch could supersede are found by keyword search."""
    queries = set(map(topics.build_conflict_query, batch.items)) - {""}
    if not queries or not await memories.has_legacy_items(account):
        return
    index = await get_search_index(dependencies, account)
    conflict_ids: set[str] = set()
    for query in queries:
        conflict_ids.update(islice(index.search_legacy_ids(query, MAX_CONFLICT_SEARCH_HITS), MAX_LEGACY_CONFLICTS))
    batch.context_items = await memories.get_items(account, conflict_ids - {item.memory.id for item in batch.items})
    await _add_missing_assertions(dependencies, account, batch.context_items.values())


async def _add_missing_assertions(dependencies: MemoryDependencies, account: Account, items: Iterable[Item]) -> None:
    unparsed_items = [item for item in items if not item.assertion.predicate and policy.is_shareable(item)]
    for chunk in batched(unparsed_items, EXTRACTION_BATCH_SIZE):
        texts = [item.memory.content for item in chunk]
        extracted = await dependencies.conversations.extract_assertions(account.owner, texts)
        for item, assertion in zip(chunk, extracted, strict=True):
            item.assertion.CopyFrom(assertion or Assertion())


def _remove_deferred_items(batch: _PreparedBatch) -> None:
    """After a failed extraction, defer the pending items and those that could supersede an unparsed legacy item."""
    has_unparsed_conflicts = bool(batch.context_items)

    def is_deferred(item: Item) -> bool:
        return lifecycle.is_pending(item) or (has_unparsed_conflicts and bool(topics.build_conflict_query(item)))

    batch.items = [item for item in batch.items if not is_deferred(item)]
    batch.context_items = {}


async def _add_model_decisions(dependencies: MemoryDependencies, account: Account, batch: _PreparedBatch) -> None:
    """No effect without a language model. If it fails, the built-in rules decide for the remaining items."""
    model = dependencies.language_model
    if model is None:
        return
    eligible_items = [
        item
        for item in batch.items
        if lifecycle.is_short_term(item) and policy.is_shareable(item) and not item.unresolved
    ]
    if not eligible_items:
        return
    index = await get_search_index(dependencies, account)
    for chunk in batched(eligible_items, consolidator.BATCH_SIZE):
        candidates_by_id = {}
        for item in chunk:
            candidates = await _find_model_candidates(account, index, item)
            candidates_by_id[item.memory.id] = candidates
            batch.context_items = {candidate.memory.id: candidate for candidate in candidates} | batch.context_items
        try:
            batch.model_decisions |= await consolidator.request_decisions(model, chunk, candidates_by_id)
        except ModelFailedError:
            log.info("the language model failed, so the built-in rules consolidate")
            return


async def _find_model_candidates(account: Account, index: MemorySearchIndex, item: Item) -> list[Item]:
    """Return the shareable Long-term memories that are most similar to `item`."""
    hit_ids = islice(index.search_ids(item.memory.content, item.vector or None), MAX_CANDIDATE_SEARCH_HITS)
    hits = await memories.get_items(account, (hit_id for hit_id in hit_ids if hit_id != item.memory.id))
    candidates = [hit for hit in hits.values() if policy.is_shareable(hit) and not lifecycle.is_short_term(hit)]
    return candidates[: consolidator.MAX_CANDIDATES]


async def _apply_batch(batch: _PreparedBatch, unit_of_work: MemoryUnitOfWork) -> Counter[Outcome]:
    cipher = unit_of_work.tx.cipher
    prepared_items = batch.context_items | {item.memory.id: item for item in batch.items}
    unchanged_items = await unit_of_work.get_unchanged_items(prepared_items.values())
    batch_items = [unchanged_items[item.memory.id] for item in batch.items if item.memory.id in unchanged_items]
    for item in batch_items:
        item.CopyFrom(prepared_items[item.memory.id])

    related_keys = {item.memory.id: fingerprints.compute_related_topic_keys(cipher, item) for item in batch_items}
    same_topic_items = await unit_of_work.find_by_topic_key(chain.from_iterable(related_keys.values()))
    known_items = same_topic_items | unchanged_items
    items_by_topic_key: defaultdict[str, list[Item]] = defaultdict(list)
    for memory_id, item in known_items.items():
        compared_item = prepared_items[memory_id] if memory_id in unchanged_items else item
        if topic_key := fingerprints.compute_topic_key(cipher, compared_item):
            items_by_topic_key[topic_key].append(item)

    outcomes = Counter[Outcome]()
    batch_items.sort(key=lambda item: item.asserted_at.ToMicroseconds())
    with _use_prepared_assertions(unchanged_items, prepared_items):
        async for item in iterate_cooperatively(batch_items):
            if lifecycle.is_active(item):  # A previous item of the batch may have superseded it.
                topic_items = [other for key in related_keys[item.memory.id] for other in items_by_topic_key[key]]
                model_decision = batch.model_decisions.get(item.memory.id)
                outcomes[_route_item(unit_of_work, item, topic_items, known_items, model_decision)] += 1
    _publish_recurrence_events(unit_of_work)
    return outcomes


@contextmanager
def _use_prepared_assertions(items: Mapping[str, Item], prepared_items: Mapping[str, Item]) -> Iterator[None]:
    """Give legacy items their extracted assertions for the comparison only.

    The assertion is cleared again from each item that stays active, so that only superseded ones are written.
    """
    modified_items = [
        item for memory_id, item in items.items() if item.assertion != prepared_items[memory_id].assertion
    ]
    for item in modified_items:
        item.assertion.CopyFrom(prepared_items[item.memory.id].assertion)
    yield
    for item in filter(lifecycle.is_active, modified_items):
        item.ClearField("assertion")


def _route_item(
    unit_of_work: MemoryUnitOfWork,
    item: Item,
    topic_items: Sequence[Item],
    known_items: Mapping[str, Item],
    model_decision: Decision | None,
) -> Outcome:
    tx = unit_of_work.tx
    comparable_items = [other for other in topic_items if other is not item and consolidation.is_comparable(other)]
    rule_decision = consolidation.decide_route(item, comparable_items, tx.now)
    decision = consolidation.reconcile_decisions(item, rule_decision, model_decision, known_items)
    outcome = consolidation.apply_decision(item, decision, known_items, tx.cipher, tx.now)
    if decision.route is Route.REVIEW:
        open_review(tx, item, decision.conflicting_ids)
    return outcome


def _publish_recurrence_events(unit_of_work: MemoryUnitOfWork) -> None:
    for item in unit_of_work.list_changed_items():
        if recurrence.build_signal(item):
            unit_of_work.tx.publish(RecurrenceSeen(signal_id=item.memory.id))
