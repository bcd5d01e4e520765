"""Talk time and word counts by speaker."""

from collections import defaultdict
from collections.abc import Mapping

from afterword.api.conversations.v1.conversation_service_pb2 import GetAnalyticsResponse, SpeakerAnalytics
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import Segment
from afterword.conversations.domain.views import get_speaker_name


def compute_analytics(aggregate: ConversationAggregate, person_names: Mapping[str, str]) -> GetAnalyticsResponse:
    segments_by_speaker: defaultdict[object, list[Segment]] = defaultdict(list)
    for segment in aggregate.segments:
        speaker_key = ("owner",) if segment.is_user else segment.person_id or segment.speaker_id
        segments_by_speaker[speaker_key].append(segment)
    total_seconds = _sum_durations(aggregate.segments)
    total_words = _count_words(aggregate.segments)
    speakers = [
        _compute_speaker_analytics(segments, total_seconds, person_names) for segments in segments_by_speaker.values()
    ]
    return GetAnalyticsResponse(
        conversation_id=aggregate.id,
        total_seconds=round(total_seconds, 1),
        total_words=total_words,
        words_per_minute=_compute_words_per_minute(total_words, total_seconds),
        speaker_count=len(speakers),
        speakers=sorted(speakers, key=lambda speaker: -speaker.talk_seconds),
    )


def _compute_speaker_analytics(
    segments: list[Segment], total_seconds: float, person_names: Mapping[str, str]
) -> SpeakerAnalytics:
    first_segment = segments[0]
    talk_seconds = _sum_durations(segments)
    word_count = _count_words(segments)
    return SpeakerAnalytics(
        speaker=get_speaker_name(first_segment, "You", person_names),
        person_id=None if first_segment.is_user else first_segment.person_id,
        is_user=first_segment.is_user,
        talk_seconds=round(talk_seconds, 1),
        word_count=word_count,
        words_per_minute=_compute_words_per_minute(word_count, talk_seconds),
        talk_share=round(talk_seconds / total_seconds, 3) if total_seconds else 0,
    )


def _sum_durations(segments: list[Segment]) -> float:
    return sum(max(0, segment.end - segment.start) for segment in segments)


def _count_words(segments: list[Segment]) -> int:
    return sum(len(segment.text.split()) for segment in segments)


def _compute_words_per_minute(word_count: int, seconds: float) -> float:
    return round(word_count * 60 / seconds, 1) if seconds else 0
