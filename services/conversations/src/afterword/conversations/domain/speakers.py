"""Speaker numbers in a merge. Speakers of two sources stay distinct unless both are the owner or the same person."""

from collections.abc import Hashable, Sequence
from itertools import count

from msgspec.structs import replace

from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import Segment, format_speaker_label, parse_speaker_number


def renumber_speakers(sources: Sequence[ConversationAggregate]) -> list[list[Segment]]:
    """The segments of each source. Those in the first source's speaker namespace are unchanged."""
    base_namespace = sources[0].speaker_namespace
    numbers: dict[Hashable, int | None] = {}
    used_numbers: set[int | None] = set()
    for source in sources:
        if source.speaker_namespace == base_namespace:
            for segment in source.segments:
                numbers.setdefault(_get_speaker_key(segment, base_namespace), segment.speaker_id)
                used_numbers.add(segment.speaker_id)
    unused_numbers = (number for number in count() if number not in used_numbers)

    def renumber_segment(segment: Segment, namespace: str) -> Segment:
        speaker_key = _get_speaker_key(segment, namespace)
        if speaker_key not in numbers:
            numbers[speaker_key] = next(unused_numbers) if segment.speaker_id in used_numbers else segment.speaker_id
            used_numbers.add(numbers[speaker_key])
        number = numbers[speaker_key]
        if number == segment.speaker_id:
            return segment
        has_custom_label = parse_speaker_number(segment.speaker) is None
        label = segment.speaker if has_custom_label else format_speaker_label(max(0, number or 0))
        return replace(segment, speaker_id=number, speaker=label)

    return [
        source.segments
        if source.speaker_namespace == base_namespace
        else [renumber_segment(segment, source.speaker_namespace) for segment in source.segments]
        for source in sources
    ]


def _get_speaker_key(segment: Segment, namespace: str) -> Hashable:
    if segment.is_user:
        return ("owner",)
    return segment.person_id or (namespace, segment.speaker_id)
