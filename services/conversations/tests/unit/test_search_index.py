"""Keyword ranking and scopes of the conversation index."""

from afterword.conversations.domain.redaction import RedactedConversation
from afterword.conversations.domain.search_index import ConversationIndex, SearchScope, Speaker
from services.conversations.tests.unit.builders import START_TIME, build_aggregate


def build_index(*aggregates):
    """Each segment's speaker id is its segment id."""
    index = ConversationIndex()
    for aggregate in aggregates:
        speakers = [Speaker(segment.id, "") for segment in aggregate.segments]
        list(index.add_conversation(RedactedConversation(aggregate, 0), speakers, [None] * (1 + len(speakers))))
    return index


def search_utterances(index, query, **scope):
    matches = index.search_utterances(query, None, SearchScope(**scope))
    return sorted((match.conversation.id, match.segments[0].segment_index) for match in matches)


def test_headline_match_ranks_before_a_newer_transcript_match():
    index = build_index(
        build_aggregate("Hello", conversation_id="headline", structured={"title": "Tennis"}),
        build_aggregate("Tennis tennis", conversation_id="transcript", offset=100),
    )
    matches = index.search_conversations("tennis", None, SearchScope())
    assert [match.conversation.id for match in matches] == ["headline", "transcript"]


def test_scope_filters_by_speaker_date_and_discarded_flag():
    index = build_index(
        build_aggregate("Tennis", "Tennis"), build_aggregate("Tennis", conversation_id="d", offset=100, discarded=True)
    )
    assert search_utterances(index, "tennis") == [("c", 0), ("c", 1)]
    assert search_utterances(index, "tennis", speaker_id="s1") == [("c", 1)]
    assert search_utterances(index, "tennis", include_discarded=True, min_created_at=START_TIME + 1) == [("d", 0)]


def test_remaining_conversation_is_found_after_a_large_removal():
    index = build_index(
        build_aggregate(*["Tennis"] * 3000, conversation_id="removed"), build_aggregate("Hello", "Tennis")
    )
    index.remove_conversation("removed")
    assert search_utterances(index, "tennis", speaker_id="s1") == [("c", 1)]
