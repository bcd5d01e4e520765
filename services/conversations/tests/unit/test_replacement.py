"""Merge, split and lineage rules."""

import pytest

from afterword.api.conversations.v1 import conversation_pb2 as pb
from afterword.api.conversations.v1.merge_service_pb2 import TIMELINE_ABUTTING, TIMELINE_WALL_CLOCK, Replacement
from afterword.api.conversations.v1.source_service_pb2 import Citation
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.conversations.domain import lineage, overlap, replacement
from afterword.conversations.domain.chunks import BYTES_PER_SECOND
from afterword.conversations.domain.merge import merge_conversations
from afterword.conversations.domain.split import ConversationSplitter
from services.conversations.tests.unit.builders import NOW, START_TIME, build_aggregate, build_chunk


def merge_sources(*sources, timeline=TIMELINE_ABUTTING):
    plan = Replacement(result_ids=["merged"], timeline=timeline)
    return merge_conversations(plan, sources, {source.id: [] for source in sources}, "ana", NOW).results[0]


def split_source(source, chunks=()):
    splitter = ConversationSplitter(Replacement(result_ids=["first", "second"], segment_id="s1"), source, chunks)
    return splitter.build_outcome(
        {chunk.name: bytes(chunk.size) for chunk in splitter.list_boundary_chunks()}, "ana", NOW
    )


@pytest.mark.parametrize(("timeline", "expected_start"), [(TIMELINE_ABUTTING, 5), (TIMELINE_WALL_CLOCK, 100)])
def test_merge_orders_sources_and_keeps_wall_times(timeline, expected_start):
    result = merge_sources(
        build_aggregate("Two", conversation_id="b", offset=100), build_aggregate("One"), timeline=timeline
    )
    assert [(segment.text, segment.start) for segment in result.segments] == [("One", 0), ("Two", expected_start)]
    assert result.time_map.to_wall_time(expected_start) == START_TIME + 100


def test_merge_makes_segment_ids_and_speakers_distinct_and_moves_citations():
    result = merge_sources(build_aggregate("One"), build_aggregate("Two", conversation_id="b", offset=100))
    first, second = result.segments
    (move,) = lineage.claim_citations(result, [Citation(conversation_id="b", segment_ids=["s0"])])
    assert first.id != second.id
    assert first.speaker_id != second.speaker_id
    assert move.segment_ids == [second.id]


def test_merge_drops_an_utterance_that_two_devices_recorded():
    result = merge_sources(
        build_aggregate("We meet at noon"), build_aggregate("Um, we meet at noon", conversation_id="b")
    )
    assert [segment.text for segment in result.segments] == ["Um, we meet at noon"]


def test_merge_keeps_owner_choices_and_the_most_restrictive_visibility():
    first = build_aggregate("One", folder_id="assigned", visibility=pb.CONVERSATION_VISIBILITY_PUBLIC)
    second = build_aggregate(
        "Two",
        conversation_id="b",
        offset=100,
        folder_id="chosen",
        folder_user_set=True,
        starred=True,
        visibility=pb.CONVERSATION_VISIBILITY_PRIVATE,
    )
    merged = merge_sources(first, second).conversation
    assert (merged.folder_id, merged.starred, merged.visibility) == ("chosen", True, pb.CONVERSATION_VISIBILITY_PRIVATE)


def test_split_cuts_the_boundary_chunk_and_references_the_others():
    outcome = split_source(
        build_aggregate("One", "Two"), [build_chunk(START_TIME), build_chunk(START_TIME + 8, seconds=3)]
    )
    cuts = [
        (chunk.result_id, chunk.timestamp - START_TIME, len(chunk.pcm) / BYTES_PER_SECOND)
        for chunk in outcome.cut_chunks
    ]
    assert cuts == [("first", 8, 2), ("second", 10, 1)]
    assert [result.lender_ids for result in outcome.results] == [{"c"}, set()]


def test_split_gives_each_summary_sentence_to_the_part_that_it_describes():
    source = build_aggregate("About tennis", "About taxes", structured={"overview": "Taxes are due. Tennis is on."})
    overviews = [result.conversation.structured.overview for result in split_source(source).results]
    assert overviews == ["Tennis is on.", "Taxes are due."]


def test_only_the_default_successor_claims_a_citation_without_segments():
    results = split_source(build_aggregate("One", "Two")).results
    assert [len(lineage.claim_citations(result, [Citation(conversation_id="c")])) for result in results] == [1, 0]


@pytest.mark.parametrize(("segment_id", "error_type"), [("s0", FailedPreconditionError), ("unknown", NotFoundError)])
def test_split_needs_a_segment_after_the_first(segment_id, error_type):
    with pytest.raises(error_type):
        replacement.find_split_index(build_aggregate("One", "Two"), segment_id)


@pytest.mark.parametrize("fields", [{"is_locked": True}, {"status": pb.CONVERSATION_STATUS_MERGING}])
def test_locked_or_unfinished_source_is_rejected(fields):
    with pytest.raises(FailedPreconditionError):
        replacement.validate_sources([build_aggregate("One", **fields)], "merge")


def test_gap_over_an_hour_produces_a_warning():
    assert replacement.build_gap_warning([build_aggregate(), build_aggregate(offset=3660)]) is None
    assert replacement.build_gap_warning([build_aggregate(), build_aggregate(offset=7260)]) == "2.0h gap detected"


def test_import_keeps_only_the_segments_that_the_account_lacks():
    imported = build_aggregate("About tennis", "About taxes", structured={"overview": "Taxes are due. Tennis is on."})
    _, stored_part = split_source(imported).results
    (descent,) = lineage.list_descents(imported)
    remainder = overlap.remove_segments(imported, overlap.match_segments(descent, stored_part, is_live=True))
    assert [segment.text for segment in remainder.segments] == ["About tennis"]
    assert remainder.conversation.structured.overview == "Tennis is on."
