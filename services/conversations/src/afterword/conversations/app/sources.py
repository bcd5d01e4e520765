"""A conversation as memory and tasks see it, whether it is live, deleted or replaced."""

from collections.abc import Iterable

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation, ConversationSource
from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.common.accounts.transaction import Account
from afterword.common.codec import get_enum_names
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import redact_on_thread
from afterword.conversations.app.successors import load_live_row
from afterword.conversations.domain import lineage
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import conversations, tombstones
from afterword.conversations.storage.schema import is_live
from afterword.policy.access import AccessLevel

_SOURCE_NAMES = get_enum_names(ConversationSource.DESCRIPTOR)


async def get_source(dependencies: ConversationDependencies, owner: Owner, request: pb.GetSourceRequest) -> pb.Source:
    source, aggregate = await _load_source(dependencies, owner, request.conversation_id)
    if aggregate is None:
        return source
    source.ancestor_ids.extend(aggregate.ancestor_ids)
    if source.state != pb.SOURCE_STATE_LIVE:
        return source
    level = AccessLevel.from_owner(owner)
    redacted = await redact_on_thread(aggregate, level)
    source.MergeFrom(_build_live_fields(aggregate, redacted.aggregate.conversation))
    if level is not AccessLevel.OWNER:  # Only background syncs need the extraction, and it cannot be redacted.
        return source
    if not request.without_extraction and (extraction := _get_current_extraction(aggregate)):
        source.extraction.CopyFrom(extraction)
    source.segments.extend(_build_segments(aggregate, None if request.all_segments else source.extraction))
    return source


async def claim_citations(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str, citations: Iterable[pb.Citation]
) -> list[pb.CitationMove]:
    _, aggregate = await _load_source(dependencies, owner, conversation_id)
    return lineage.claim_citations(aggregate, citations) if aggregate else []


async def _load_source(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str
) -> tuple[pb.Source, ConversationAggregate | None]:
    """A `Source` with only its state and revision, and the aggregate, which for a tombstone has only its lineage.

    The revision is the row's version, so it increases even when Omi's backend changes the row.
    """
    account = await dependencies.accounts.open_account(owner)
    row, tombstone = await tombstones.get_conversation_rows(account, conversation_id)
    source = pb.Source(conversation_id=conversation_id, state=pb.SOURCE_STATE_MISSING)
    aggregate = None
    if is_live(row):
        stored = await load_live_row(dependencies, account, row)
        source.state = pb.SOURCE_STATE_LIVE
        source.revision = stored.row.version
        aggregate = stored.aggregate
    elif tombstone:
        source.state = tombstones.SOURCE_STATES[tombstone.data["state"]]
        source.revision = tombstones.get_revision(tombstone)
        aggregate = await tombstones.load_lineage(account, dependencies.overflow, tombstone)
    elif row:
        source.state = pb.SOURCE_STATE_DELETED
        source.revision = row.version
    if aggregate:
        await _remove_restored_ancestors(account, aggregate)
    return source, aggregate


async def _remove_restored_ancestors(account: Account, aggregate: ConversationAggregate) -> None:
    """An ancestor that the owner restored is live again, and keeps its own citations."""
    if descents := aggregate.workings.descents:
        rows = await conversations.get_rows(account, aggregate.ancestor_ids)
        for index in reversed(range(len(descents))):
            if is_live(rows[index]):
                del descents[index]


def _build_live_fields(aggregate: ConversationAggregate, redacted: Conversation) -> pb.Source:
    workings = aggregate.workings
    return pb.Source(
        unextracted_ids=_list_uncovered_ids(aggregate),
        is_locked=redacted.is_locked,
        discarded=redacted.discarded,
        capture_source=_SOURCE_NAMES[redacted.source],
        client_device_id=redacted.client_device_id,
        started_at=redacted.started_at if redacted.HasField("started_at") else redacted.created_at,
        title=redacted.user_title or redacted.structured.title,
        overview=redacted.structured.overview,
        language=redacted.language,
        is_adopted=workings.is_adopted,
        segment_edit_counts={segment_id: edit.edit_count for segment_id, edit in workings.segment_edits.items()},
        restored_at=workings.restored_at if workings.HasField("restored_at") else None,
    )


def _get_current_extraction(aggregate: ConversationAggregate) -> Extraction | None:
    """The stored extraction without its placeholders. None if it predates a correction or has only placeholders."""
    extraction = aggregate.workings.extraction
    if not extraction.extractor or aggregate.stale_segment_ids:
        return None
    placeholder_ids = set(aggregate.workings.placeholder_item_ids)
    if not placeholder_ids:
        return extraction
    facts = [fact for fact in extraction.facts if fact.id not in placeholder_ids]
    tasks = [task for task in extraction.tasks if task.id not in placeholder_ids]
    return Extraction(extractor=extraction.extractor, facts=facts, tasks=tasks) if facts or tasks else None


def _list_uncovered_ids(aggregate: ConversationAggregate) -> list[str]:
    """Placeholders are withheld, so an extraction that has any must not retract data derived from any ancestor."""
    if aggregate.workings.placeholder_item_ids:
        return [aggregate.id, *aggregate.ancestor_ids]
    return aggregate.unextracted_ids


def _build_segments(aggregate: ConversationAggregate, extraction: Extraction | None) -> list[SourceSegment]:
    """The segments that `extraction` cites, or all of them if it is None."""
    segments = aggregate.segments
    if extraction is not None:
        cited_ids = {fact.segment_id for fact in extraction.facts}
        cited_ids.update(segment_id for task in extraction.tasks for segment_id in task.source_segment_ids)
        segments = [segment for segment in segments if segment.id in cited_ids]
    edits = aggregate.workings.segment_edits
    return [
        SourceSegment(
            id=segment.id, text=segment.text, word_ids=edits[segment.id].word_ids if segment.id in edits else ()
        )
        for segment in segments
    ]
