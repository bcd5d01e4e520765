"""Which conversation inherits each citation of one that was merged or split.

A `Descent` records the segments that a conversation took from one ancestor. Exactly one successor of each ancestor has
`heir` set: it is the default successor, which inherits the citations that name no known segment.
"""

from collections.abc import Collection, Iterable, Mapping

from afterword.api.conversations.v1.source_service_pb2 import Citation, CitationMove
from afterword.api.conversations.v1.workings_pb2 import Descent
from afterword.conversations.domain.aggregate import ConversationAggregate


def merge_descents(sources: Iterable[tuple[ConversationAggregate, Mapping[str, str]]]) -> list[Descent]:
    """Each source is paired with the new ids of its segments that were renamed or dropped as duplicates."""
    descents_by_id: dict[str, Descent] = {}
    for source, new_ids in sources:
        for descent in list_descents(source):
            merged = descents_by_id.setdefault(descent.conversation_id, _copy_identity(descent))
            for original_id, current_id in descent.segments.items():
                merged.segments[original_id] = new_ids.get(current_id or original_id, current_id)
            merged.heir |= descent.heir
            merged.elsewhere.extend(descent.elsewhere)
    for merged in descents_by_id.values():  # The sources may include several parts of one split.
        merged.elsewhere[:] = [segment_id for segment_id in merged.elsewhere if segment_id not in merged.segments]
    return list(descents_by_id.values())


def split_descents(
    source: ConversationAggregate, second_part_ids: Collection[str]
) -> tuple[list[Descent], list[Descent]]:
    """The descents of both parts. The first is an ancestor's default successor unless only the second has segments."""
    first_descents = []
    second_descents = []
    for descent in list_descents(source):
        first = _copy_identity(descent)
        second = _copy_identity(descent)
        for original_id, current_id in descent.segments.items():
            target = second if (current_id or original_id) in second_part_ids else first
            target.segments[original_id] = current_id
        if descent.heir:
            default_successor, other = (second, first) if second.segments and not first.segments else (first, second)
            default_successor.heir = True
            default_successor.elsewhere[:] = [*descent.elsewhere, *other.segments]
        if first.heir or first.segments:
            first_descents.append(first)
        if second.heir or second.segments:
            second_descents.append(second)
    return first_descents, second_descents


def claim_citations(aggregate: ConversationAggregate, citations: Iterable[Citation]) -> list[CitationMove]:
    """The `citations` that `aggregate` inherits, each with its new segment ids and times."""
    descents = {descent.conversation_id: descent for descent in aggregate.workings.descents}
    excluded_ids = {ancestor_id: set(descent.elsewhere) for ancestor_id, descent in descents.items()}
    segments = {segment.id: segment for segment in aggregate.segments}
    moves = []
    for citation in citations:
        descent = descents.get(citation.conversation_id)
        if descent is None:
            continue
        first_id = citation.segment_ids[0] if citation.segment_ids else ""
        is_inherited_by_default = descent.heir and first_id not in excluded_ids[citation.conversation_id]
        if first_id not in descent.segments and not is_inherited_by_default:
            continue
        new_ids = dict.fromkeys(
            descent.segments[original_id] or original_id
            for original_id in citation.segment_ids
            if original_id in descent.segments
        )
        move = CitationMove(old=citation, segment_ids=new_ids)
        if cited_segments := [segments[segment_id] for segment_id in new_ids if segment_id in segments]:
            move.start_seconds = min(segment.start for segment in cited_segments)
            move.end_seconds = max(segment.end for segment in cited_segments)
        moves.append(move)
    return moves


def list_descents(aggregate: ConversationAggregate) -> list[Descent]:
    """The stored descents, followed by one that covers all segments of `aggregate` under its own id."""
    own_descent = Descent(
        conversation_id=aggregate.id,
        client_session_id=aggregate.client_session_id,
        segments={segment.id: "" for segment in aggregate.segments},
        heir=True,
    )
    return [*aggregate.workings.descents, own_descent]


def _copy_identity(descent: Descent) -> Descent:
    return Descent(conversation_id=descent.conversation_id, client_session_id=descent.client_session_id)
