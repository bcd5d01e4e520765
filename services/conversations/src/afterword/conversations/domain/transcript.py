"""Transcript segments.

They are msgspec structs rather than proto messages because one page holds thousands, and a struct converts from stored
JSON to response JSON several times faster. Treat them as immutable, and change one with `replace`.
"""

import json
import math
import re
import uuid
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from afterword.common.errors import MalformedValueError
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.policy.secret_values import SecretValues
from afterword.policy.transcripts import Transcript, Utterance

MAX_SPEAKER_ID = 2**31 - 1
DEFAULT_SPEAKER_LABEL = "SPEAKER_00"
MAX_TITLE_WORDS = 8
MAX_TITLE_CHARACTERS = 80
# In scripts that are written without spaces, each character counts as a word.
_WORD_PATTERN = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+")
_SENTENCE_PATTERN = re.compile(r".+?(?:[.!?]\s+|[。！？\n]\s*|$)", re.DOTALL)
_SPEAKER_LABEL_PATTERN = re.compile(r"SPEAKER_(\d{1,9})", re.IGNORECASE | re.ASCII)


class Translation(msgspec.Struct, gc=False):
    lang: str = ""
    text: str = ""


class Segment(msgspec.Struct, gc=False):
    id: str = ""
    text: str = ""
    speaker: str = DEFAULT_SPEAKER_LABEL
    speaker_id: Annotated[int, msgspec.Meta(ge=-MAX_SPEAKER_ID, le=MAX_SPEAKER_ID)] | None = None
    is_user: bool = False
    person_id: str | None = None
    start: float = 0.0
    end: float = 0.0
    translations: tuple[Translation, ...] = ()
    speech_profile_processed: bool = True
    stt_provider: str | None = None
    speaker_name: str | UnsetType = UNSET


_SEGMENTS_DECODER = msgspec.json.Decoder(list[Segment])


@lru_cache(maxsize=1024)
def parse_speaker_number(label: str) -> int | None:
    """1 for `SPEAKER_01`, and None for a label of any other form."""
    match = _SPEAKER_LABEL_PATTERN.fullmatch(label)
    return int(match[1]) if match else None


def format_speaker_label(number: int) -> str:
    return f"SPEAKER_{number:02d}"


def derive_id(*components: object) -> str:
    """A deterministic UUID from the `repr` of `components`."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(components)))


def decode_segments(conversation_id: str, content: bytes, iterate: IteratorFactory = iter) -> list[Segment]:
    """Decode a JSON array of segments. Raises MalformedValueError."""
    try:
        segments = _SEGMENTS_DECODER.decode(content)
    except msgspec.DecodeError, UnicodeError:
        return convert_segments(conversation_id, _parse_json_leniently(content), iterate)
    return _normalize_segments(conversation_id, segments, iterate)


def convert_segments(conversation_id: str, values: Any, iterate: IteratorFactory = iter) -> list[Segment]:
    """Convert JSON values, in which null means absent and a number may be a string. Raises MalformedValueError."""
    try:
        non_null_values = [{name: value for name, value in fields.items() if value is not None} for fields in values]
        segments = msgspec.convert(non_null_values, list[Segment], strict=False)
    except msgspec.ValidationError, AttributeError, TypeError:
        raise MalformedValueError("is not a list of segments", ("transcript_segments",)) from None
    return _normalize_segments(conversation_id, segments, iterate)


def split_words(text: str) -> list[str]:
    """The words of `text`, case-folded and without punctuation."""
    return _WORD_PATTERN.findall(re.sub("['’]", "", text.casefold()))


def normalize_text(text: str) -> str:
    return " ".join(split_words(text))


def split_sentences(text: str) -> list[str]:
    """Each sentence keeps its trailing whitespace, so joining them gives `text`."""
    return _SENTENCE_PATTERN.findall(text)


def build_fallback_title(segments: Sequence[Segment]) -> str:
    """The first words of the transcript, with secrets masked."""
    utterances = (
        Utterance(segment.speaker_name or segment.speaker, segment.text) for segment in segments[:MAX_TITLE_WORDS]
    )
    masked_texts = Transcript(utterances).mask_secrets(SecretValues())
    words = " ".join(masked_texts).split()
    return " ".join(words[:MAX_TITLE_WORDS])[:MAX_TITLE_CHARACTERS]


def get_end_seconds(segments: Sequence[Segment]) -> float:
    return max((segment.end for segment in segments), default=0.0)


def _parse_json_leniently(content: bytes) -> Any:
    """Accepts `NaN` and `Infinity`, which Python's `json` writes and msgspec rejects. Raises MalformedValueError."""
    try:
        values = json.loads(content)
        msgspec.json.encode(values)  # Rejects lone surrogates, which no response could carry.
    except ValueError, RecursionError:
        raise MalformedValueError("is not JSON", ("transcript_segments",)) from None
    return values


def _normalize_segments(conversation_id: str, segments: list[Segment], iterate: IteratorFactory) -> list[Segment]:
    """Give each segment, in place, finite times, a speaker number, and a unique id that is stable across reads."""
    used_ids = set()
    unnumbered_by_label: dict[str, list[Segment]] = {}
    for index, segment in enumerate(iterate(segments)):
        if not segment.id or segment.id in used_ids:
            segment.id = derive_id(conversation_id, index)
        used_ids.add(segment.id)
        if not math.isfinite(segment.start + segment.end):
            segment.start = segment.end = next(filter(math.isfinite, (segment.start, segment.end)), 0.0)
        speaker_number = parse_speaker_number(segment.speaker)
        if speaker_number is not None:
            segment.speaker_id = speaker_number
        elif segment.speaker_id is None:
            unnumbered_by_label.setdefault(segment.speaker, []).append(segment)
    if unnumbered_by_label:
        _assign_unused_numbers(unnumbered_by_label.values(), {segment.speaker_id for segment in segments})
    return segments


def _assign_unused_numbers(speaker_groups: Iterable[list[Segment]], used_numbers: set[int | None]) -> None:
    unused_numbers = (number for number in range(MAX_SPEAKER_ID) if number not in used_numbers)
    for segments, number in zip(speaker_groups, unused_numbers, strict=False):
        for segment in segments:
            segment.speaker_id = number
