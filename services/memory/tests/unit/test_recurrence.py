"""Recognizing repeated unresolved topics, and building their signal."""

from afterword.memory.domain import intake, recurrence
from services.memory.tests.factories import BASE_TIME, build_captured_item


def build_mention(conversation_id, day, content="User still has not fixed the roof"):
    return build_captured_item("the roof", "fix", day, conversation_id, content=content, unresolved=True, negated=True)


def test_a_mention_matches_only_an_older_mention_of_the_same_topic():
    first = build_mention("c1", 0)
    second = build_mention("c2", 1, "User keeps meaning to fix the roof")
    other_topic = build_mention("c3", 2, "User still has not fixed the bike")
    assert recurrence.find_first_mention(second, [first]) is first
    assert recurrence.find_first_mention(first, [second]) is None
    assert recurrence.find_first_mention(other_topic, [first]) is None


def test_a_signal_needs_mentions_on_two_distinct_days():
    item = build_mention("c1", 0)
    intake.merge_evidence(item, build_mention("c2", 0), BASE_TIME)
    assert recurrence.build_signal(item) is None
    intake.merge_evidence(item, build_mention("c3", 1), BASE_TIME)
    signal = recurrence.build_signal(item)
    assert (signal.title, signal.occurrence_count, signal.distinct_day_count) == ("Fix the roof", 3, 2)
