"""Redaction, response views and analytics."""

import pytest

from afterword.conversations.domain import views
from afterword.conversations.domain.analytics import compute_analytics
from afterword.conversations.domain.redaction import redact_aggregate
from afterword.policy.access import AccessLevel
from services.conversations.tests.unit.builders import build_aggregate


@pytest.mark.parametrize(
    ("level", "has_restricted_text", "has_secret"),
    [(AccessLevel.OWNER, True, True), (AccessLevel.GRANTED, True, False), (AccessLevel.DEFAULT, False, False)],
)
def test_access_level_determines_what_is_redacted(level, has_restricted_text, has_secret):
    aggregate = build_aggregate("I was diagnosed with diabetes.", "My password is hunter2x9.", "Lunch is at noon.")
    redacted_text = str(views.to_message(redact_aggregate(aggregate, level).aggregate))
    assert ("diabetes" in redacted_text) is has_restricted_text
    assert ("hunter2x9" in redacted_text) is has_secret
    assert "Lunch is at noon." in redacted_text
    assert "hunter2x9" in aggregate.segments[1].text


def test_labelled_sentence_is_also_withheld_from_the_overview():
    aggregate = build_aggregate(
        "I see Marlowe weekly.", "Lunch is at noon.", structured={"overview": "Visits Marlowe. Lunch."}
    )
    aggregate.workings.extraction.facts.add(segment_id="s0", sensitivity_labels=["health"])
    redacted = redact_aggregate(aggregate, AccessLevel.DEFAULT)
    assert "Marlowe" not in str(views.to_message(redacted.aggregate))
    assert redacted.withheld_count == 2


def test_locked_conversation_is_listed_without_its_content():
    aggregate = build_aggregate("Text", is_locked=True, structured={"title": "Title", "action_items": [{}]})
    message = views.to_message(views.build_list_view(aggregate))
    assert message.structured.title == "Title"
    assert not message.transcript_segments
    assert not message.structured.action_items


def test_shared_view_omits_private_fields():
    message = views.build_shared_view(build_aggregate("Text", folder_id="f", geolocation={"latitude": 1}))
    assert message.transcript_segments[0].text == "Text"
    assert not message.folder_id
    assert not message.HasField("geolocation")


def test_analytics_sorts_speakers_by_talk_time():
    aggregate = build_aggregate("One", "Two words", "Three more words")
    aggregate.segments[0].is_user = True
    speakers = compute_analytics(aggregate, {}).speakers
    assert [(speaker.speaker, speaker.talk_seconds, speaker.word_count) for speaker in speakers] == [
        ("Speaker 0", 10, 5),
        ("You", 5, 1),
    ]
