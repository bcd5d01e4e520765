"""Restores exported conversations without duplicating a segment or restoring a deleted one.

The account may have those segments under other ids: the export may predate a merge or split, or follow one, or its
session may have been sent again. What the account has is kept, and only the remaining segments are stored.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest, RestoreSectionResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.events_pb2 import ConversationProcessed
from afterword.api.conversations.v1.workings_pb2 import Descent
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response, parse_records_on_thread
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.app import job_kinds
from afterword.conversations.app.creation import insert_conversation
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.export_format import DECODE_ERRORS, decode_conversation
from afterword.conversations.app.persistence import retry_stale_reads, update_conversation
from afterword.conversations.app.successors import LineageReader, Successor
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.intake import derive_conversation_id
from afterword.conversations.domain.lineage import list_descents
from afterword.conversations.domain.overlap import match_segments, remove_segments
from afterword.conversations.storage import overflow, tombstones
from afterword.conversations.storage.schema import is_live

type _SegmentMatches = dict[str, dict[str, str]]
"""By id of a live conversation, the result of `match_segments` for the imported segments that it has."""
ANNOUNCE_DELAY = timedelta(minutes=10)
"""Memories and tasks are restored after conversations, and can only be moved once they are stored."""


@dataclass
class _Overlap:
    live_matches: _SegmentMatches = field(default_factory=dict)
    deleted_segment_ids: set[str] = field(default_factory=set)
    """The imported segments that the owner deleted, and that no live conversation has."""
    is_id_known: bool = False
    """The imported id itself resolves to a live conversation, or to a deleted one that is not to be restored."""
    has_deleted_successor: bool = False

    @property
    def live_segment_ids(self) -> set[str]:
        return {segment_id for matches in self.live_matches.values() for segment_id in matches}


async def restore_conversations(
    dependencies: ConversationDependencies, account: Account, request: RestoreSectionRequest
) -> RestoreSectionResponse:
    """Extracts nothing again, since the export also has the memories and tasks. Creates no share link."""
    aggregates = await parse_records_on_thread(
        request.records, decode_conversation, lambda index: f"Conversation {index} cannot be read", DECODE_ERRORS
    )
    if request.validate_only:
        return RestoreSectionResponse()
    outcomes: Counter[RestoreOutcome] = Counter()
    for aggregate in filter(None, aggregates):
        for file in aggregate.conversation.audio_files:
            file.uid = account.uid
        outcome = await retry_stale_reads(
            partial(_attempt_restore, dependencies, account, aggregate, request.restore_deleted)
        )
        outcomes[outcome] += 1
    return build_restore_response(outcomes, len(aggregates))


async def announce_conversation(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> None:
    """Make memory and tasks sync with the conversation, which moves restored items that cite its new ancestor."""

    async def publish_event(tx: AccountTransaction) -> None:
        tx.publish(ConversationProcessed(conversation_id=conversation_id))

    await dependencies.accounts.run_transaction(owner, publish_event)


async def _attempt_restore(
    dependencies: ConversationDependencies, account: Account, imported: ConversationAggregate, restore_deleted: bool
) -> RestoreOutcome:
    lineage = LineageReader(dependencies, account)
    rows = await lineage.get_rows(imported.id)
    if is_live(rows.row):
        return RestoreOutcome.SKIPPED
    overlap = await _find_overlap(account, lineage, imported, restore_deleted)
    known_ids = overlap.live_segment_ids | overlap.deleted_segment_ids
    if imported.segments:
        is_fully_known = all(segment.id in known_ids for segment in imported.segments)
        is_deleted = bool(overlap.deleted_segment_ids)
    else:
        is_fully_known = overlap.is_id_known
        is_deleted = overlap.has_deleted_successor
    if is_fully_known:
        if overlap.live_matches and rows.is_unused:
            await _redirect_to_successors(dependencies, account, imported, overlap.live_matches)
        return RestoreOutcome.SKIPPED_DELETED if is_deleted else RestoreOutcome.SKIPPED

    if known_ids:
        imported = await asyncio.to_thread(remove_segments, imported, known_ids, iterate_cooperatively_on_thread)
    if overlap.deleted_segment_ids:
        imported.workings.omits_deleted_segments = True
        del imported.conversation.audio_files[:]
    await insert_conversation(dependencies, account, imported, lineage, partial(_link_ancestors, lineage))
    return RestoreOutcome.RESTORED


async def _find_overlap(
    account: Account, lineage: LineageReader, imported: ConversationAggregate, restore_deleted: bool
) -> _Overlap:
    overlap = _Overlap()
    for descent in list_descents(imported):
        for successor in await _find_ancestor_successors(account, lineage, descent):
            if restore_deleted and not successor.is_live:
                continue
            matches = match_segments(descent, successor.aggregate, is_live=successor.is_live)
            if not successor.is_live:
                overlap.deleted_segment_ids.update(matches)
            elif matches:
                overlap.live_matches.setdefault(successor.aggregate.id, {}).update(matches)
            if descent.conversation_id == imported.id:
                overlap.is_id_known = True
                overlap.has_deleted_successor |= not successor.is_live
    overlap.deleted_segment_ids -= overlap.live_segment_ids
    return overlap


async def _find_ancestor_successors(account: Account, lineage: LineageReader, descent: Descent) -> list[Successor]:
    """The successors of an ancestor, and those of the conversation that its session created under this user id."""
    successors = await lineage.find_successors(descent.conversation_id)
    if descent.client_session_id:
        session_conversation_id = derive_conversation_id(account.uid, descent.client_session_id)
        if descent.conversation_id not in await lineage.list_reachable_ids(session_conversation_id):
            successors += await lineage.find_successors(session_conversation_id)
    return successors


async def _link_ancestors(lineage: LineageReader, tx: AccountTransaction, imported: ConversationAggregate) -> None:
    """Make each ancestor's id, and the id that each session has under this user id, resolve to `imported`."""
    for ancestor_id in imported.ancestor_ids:
        rows = await lineage.get_rows(ancestor_id)
        if not is_live(rows.row) and imported.id not in await lineage.list_reachable_ids(ancestor_id):
            tombstones.save_redirect(tx, ancestor_id, [*rows.result_ids, imported.id])
            if rows.tombstone:
                overflow.release_blob(tx, rows.tombstone)
    for descent in list_descents(imported):
        if descent.client_session_id:
            alias_id = derive_conversation_id(tx.uid, descent.client_session_id)
            if alias_id != descent.conversation_id and (await lineage.get_rows(alias_id)).is_unused:
                tombstones.save_redirect(tx, alias_id, [descent.conversation_id])


async def _redirect_to_successors(
    dependencies: ConversationDependencies,
    account: Account,
    skipped: ConversationAggregate,
    live_matches: _SegmentMatches,
) -> None:
    """Make `skipped` an ancestor of the conversations that have its segments, so that its restored citations move."""
    successor_ids = list(live_matches)

    def add_descent(successor: ConversationAggregate) -> None:
        if skipped.id in successor.ancestor_ids:
            return
        # Stored explicitly, because a conversation with a descent no longer counts as historical.
        successor.workings.unextracted_ids[:] = successor.unextracted_ids
        matches = live_matches[successor.id]
        descent = successor.workings.descents.add(conversation_id=skipped.id, segments=matches)
        if successor.id == successor_ids[0]:
            descent.heir = True
            descent.elsewhere.extend(segment.id for segment in skipped.segments if segment.id not in matches)

    async def schedule_announcement(tx: AccountTransaction, successor: ConversationAggregate) -> None:
        payload = {"conversation_id": successor.id}
        tx.enqueue_job(job_kinds.ANNOUNCE_CONVERSATION, payload, key=successor.id, run_at=tx.now + ANNOUNCE_DELAY)

    async def apply_redirect(tx: AccountTransaction) -> None:
        rows = await tombstones.get_conversation_rows(tx, skipped.id)
        if rows.is_unused:
            tombstones.save_redirect(tx, skipped.id, successor_ids)

    for successor_id in successor_ids:
        await update_conversation(dependencies, account.owner, successor_id, add_descent, schedule_announcement)
    await dependencies.accounts.run_transaction(account.owner, apply_redirect)
