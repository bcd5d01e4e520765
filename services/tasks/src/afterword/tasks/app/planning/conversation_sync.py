"""Updates planning rows when a conversation is processed, merged, split, locked or deleted."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_RETRACTED, Source
from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Row
from afterword.common.store.batching import commit_in_batches
from afterword.sync.conversation_sync import SourceUpdate
from afterword.tasks.app import job_kinds
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.planning.association import can_associate, list_open_workstreams
from afterword.tasks.app.planning.chat_blocks import is_linkable
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.evidence import CitationKey
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import citations, intents
from afterword.tasks.storage import tombstones
from afterword.tasks.storage.planning import chat
from afterword.tasks.storage.planning.collections import (
    RECOMPUTED_COLLECTIONS,
    TOMBSTONED_COLLECTIONS,
    get_collection_pattern,
)

ROW_BATCH_SIZE = 25
_ARRIVAL_SOURCE = pb.INTENT_SOURCE_CAPTURE_ARRIVAL


async def list_citations(
    dependencies: PlanningDependencies, account: Account, conversation_ids: Sequence[str]
) -> set[CitationKey]:
    citation_cache = await dependencies.citation_cache.get(account)
    citations_by_path = citation_cache.find_citing_rows(conversation_ids)
    return {citation for row_citations in citations_by_path.values() for citation in row_citations}


async def apply_update(dependencies: PlanningDependencies, update: SourceUpdate) -> None:
    """Move citations, then retract the source or update its association and arrival intent. Idempotent."""
    source = update.source
    conversation_id = source.conversation_id

    async def apply_source(tx: AccountTransaction) -> None:
        if can_associate(source) and await list_open_workstreams(dependencies, tx):
            tx.enqueue_job(job_kinds.ASSOCIATE, {"conversation_id": conversation_id}, key=conversation_id)
        await _reconcile_arrival_intents(tx, source)

    if update.moves:
        await _rewrite_citing_rows(dependencies, update, source.ancestor_ids, partial(_move_row_citations, update))
    if source.state == SOURCE_STATE_RETRACTED:
        await _rewrite_citing_rows(dependencies, update, [conversation_id], partial(_retract_row, conversation_id))
    elif is_stable_id(conversation_id):
        await update.run_transaction(apply_source)


async def _rewrite_citing_rows(
    dependencies: PlanningDependencies,
    update: SourceUpdate,
    conversation_ids: Sequence[str],
    rewrite_row: Callable[[AccountTransaction, Row], None],
) -> None:
    async def apply_batch(paths: Sequence[str], tx: AccountTransaction) -> None:
        for row in filter(None, await tx.get_many(paths)):
            rewrite_row(tx, row)

    async def commit_batch(paths: Sequence[str]) -> None:
        await update.run_transaction(partial(apply_batch, paths))

    account = await dependencies.accounts.open_account(update.owner)
    citation_cache = await dependencies.citation_cache.get(account)
    await commit_in_batches(list(citation_cache.find_citing_rows(conversation_ids)), commit_batch, ROW_BATCH_SIZE)


def _move_row_citations(update: SourceUpdate, tx: AccountTransaction, row: Row) -> None:
    document = copy.deepcopy(row.data)
    citations.move_citations(document, update.moves, update.source.conversation_id)
    if document != row.data:
        tx.put(row.path, document)


def _retract_row(conversation_id: str, tx: AccountTransaction, row: Row) -> None:
    collection = get_collection_pattern(row.path.removeprefix(f"{tx.root}/"))
    if collection in RECOMPUTED_COLLECTIONS:
        tx.delete(row.path)
    elif collection in TOMBSTONED_COLLECTIONS:
        tombstones.delete_with_tombstone(tx, row.path)
    else:
        tx.put(row.path, citations.redact_conversation(row.data, conversation_id))


async def _reconcile_arrival_intents(tx: AccountTransaction, source: Source) -> None:
    """Keep at most one undelivered arrival intent, and none unless `source` is linkable.

    The result of a merge or a split inherits an intent from its ancestors, and never gets a new one.
    """
    conversation_id = source.conversation_id
    generation = await get_generation(tx)
    continuity_key = f"capture:{conversation_id}"
    arrivals = await _list_arrival_intents(tx, generation, conversation_id, continuity_key)
    undelivered = [intent for intent in arrivals if intent.delivery_state != pb.DELIVERY_STATE_DELIVERED]
    obsolete_intents = undelivered[1:] if is_linkable(source) else undelivered
    for intent in obsolete_intents:
        chat.delete_replaced_intent(tx, intent.intent_id)
    summary = source.title.strip() or source.overview.strip()
    if not is_linkable(source) or not summary:
        return
    blocks = [intents.build_capture_link(conversation_id, summary)]
    if undelivered:
        chat.save_intent(tx, replace_fields(undelivered[0], blocks=blocks))
    elif not arrivals and not source.ancestor_ids and source.HasField("extraction"):
        subject = pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_CAPTURE, id=conversation_id)
        arrival = intents.build_intent(
            tx.uid, generation, _ARRIVAL_SOURCE, continuity_key, subject, blocks, tx.now, conversation_id
        )
        chat.save_intent(tx, arrival)


async def _list_arrival_intents(
    account: Account, generation: int, conversation_id: str, continuity_key: str
) -> list[pb.ProactiveIntent]:
    """The arrival intents that have `conversation_id` or `continuity_key`, without duplicates."""
    matches = await chat.list_intents_by_conversation(account, conversation_id)
    if keyed_intent := await chat.get_intent_by_key(account, generation, _ARRIVAL_SOURCE, continuity_key):
        matches.append(keyed_intent)
    return list({intent.intent_id: intent for intent in matches if intent.source == _ARRIVAL_SOURCE}.values())
