"""Locates extracted statements in transcript segments by word ids that survive text corrections.

A tombstone stores the anchor of its statement, so the statement is recognised under a new id, a new wording, a
corrected spelling or another account's keys.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import count, groupby
from typing import NamedTuple

import regex

from afterword.api.common.v1.anchor_pb2 import Anchor, SourceSegment
from afterword.common.ml.search import extract_query_terms, extract_terms

MAX_ANCHOR_WORDS = 64
DIFF_WINDOW_WORDS = 300
"""`SequenceMatcher` is superlinear, so a long correction is aligned in windows of this size."""
MAX_RESPELLED_WORDS = 8
MIN_SPELLING_SIMILARITY = 0.6
_MAX_COMPARED_CHARACTERS = 60
# Stored word ids index the matches of this pattern, so changing it changes the stored format.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_SENTENCE_END = regex.compile(r"[.!?]\s|[。！？\n]")


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    """The extractor's wording: a fact's content or a task's description."""
    segment_ids: Sequence[str]
    quote: str = ""


def has_overlap(first: Anchor, second: Anchor) -> bool:
    """Whether two anchors in one conversation identify the same statement. An empty anchor overlaps nothing."""
    return first.segment_id == second.segment_id and not set(first.word_ids).isdisjoint(second.word_ids)


def locate_statements(segments: Iterable[SourceSegment], statements: Sequence[Statement]) -> list[Anchor]:
    """Return one anchor for each statement, empty if none of its `segment_ids` is in `segments`.

    An anchor holds the words that its statement uses and no other statement does, so "I like tea and jazz" gives one
    anchor on "tea" and one on "jazz".
    """
    segments_by_id = {segment.id: _IndexedSegment(segment) for segment in segments}
    anchors = [
        _locate_statement(
            statement,
            [segments_by_id[segment_id] for segment_id in statement.segment_ids if segment_id in segments_by_id],
        )
        for statement in statements
    ]
    use_counts = Counter((anchor.segment_id, word_id) for anchor in anchors for word_id in anchor.word_ids)
    for anchor in anchors:
        exclusive_ids = [word_id for word_id in anchor.word_ids if use_counts[anchor.segment_id, word_id] == 1]
        anchor.word_ids[:] = (exclusive_ids or anchor.word_ids)[:MAX_ANCHOR_WORDS]
    return anchors


def search_statement(segments: Iterable[SourceSegment], text: str) -> Anchor:
    """Locate `text`, which cites no segment, in a whole transcript.

    The anchor is empty unless one sentence has at least half of the terms of `text`.
    """
    indexed_segments = {segment.id: _IndexedSegment(segment) for segment in segments}
    anchor = _locate_statement(Statement(text, ()), list(indexed_segments.values()))
    if not anchor.word_ids:
        return anchor
    content_terms = _get_content_terms(text)
    word_ids = set(anchor.word_ids)
    matched_terms = {word.term for word in indexed_segments[anchor.segment_id].words if word.id in word_ids}
    is_found = bool(content_terms) and 2 * len(content_terms & matched_terms) >= len(content_terms)
    return anchor if is_found else Anchor()


def remap_word_ids(old_text: str, old_word_ids: Sequence[int], new_text: str) -> list[int]:
    """Return the word ids of `new_text`. Unchanged and respelled words keep their ids; other words get unused ones."""
    old_words, new_words = (_WORD.findall(text.casefold()) for text in (old_text, new_text))
    old_ids = _get_word_ids(old_word_ids, len(old_words))
    # A surplus last element records the next unused id, so that the id of a removed word is never assigned again.
    unused_ids = count(max([*old_word_ids, len(old_words)]))
    old_indexes = dict(_align_words(old_words, new_words))
    new_ids = [
        old_ids[old_indexes[index]] if index in old_indexes else next(unused_ids) for index in range(len(new_words))
    ]
    return [*new_ids, next(unused_ids)]


@dataclass(frozen=True, slots=True)
class _Word:
    id: int
    offset: int
    sentence_index: int
    term: str


class _IndexedSegment:
    def __init__(self, segment: SourceSegment) -> None:
        self.id = segment.id
        self.text = segment.text
        self._word_ids = segment.word_ids

    @cached_property
    def words(self) -> list[_Word]:
        matches = list(_WORD.finditer(self.text))
        words = []
        sentence_index = 0
        previous_end = 0
        for word_id, match in zip(_get_word_ids(self._word_ids, len(matches)), matches, strict=True):
            sentence_index += bool(_SENTENCE_END.search(self.text, previous_end, match.start()))
            words.append(_Word(word_id, match.start(), sentence_index, "".join(extract_terms(match[0]))))
            previous_end = match.end()
        return words

    def find_quote(self, quote: str) -> list[_Word]:
        start = self.text.find(quote) if quote else -1
        return [word for word in self.words if start <= word.offset < start + len(quote)] if start >= 0 else []

    def split_sentences(self) -> Iterator[list[_Word]]:
        return (list(words) for _, words in groupby(self.words, key=lambda word: word.sentence_index))


def _locate_statement(statement: Statement, segments: Sequence[_IndexedSegment]) -> Anchor:
    """Search within the quote, or if it is absent, within the sentence that shares most terms with the statement."""
    quoted_spans = [(segment.id, words) for segment in segments if (words := segment.find_quote(statement.quote))]
    spans = quoted_spans or [(segment.id, words) for segment in segments for words in segment.split_sentences()]
    if not spans:
        return Anchor()
    content_terms = _get_content_terms(statement.text)

    def count_shared_terms(span: tuple[str, list[_Word]]) -> int:
        _, span_words = span
        return len(content_terms.intersection(word.term for word in span_words))

    segment_id, words = max(spans, key=count_shared_terms)
    used_words = [word for word in words if word.term in content_terms]
    return Anchor(segment_id=segment_id, word_ids=dict.fromkeys(word.id for word in used_words or words))


def _get_content_terms(text: str) -> set[str]:
    """Terms without function words, tokenised as segments are."""
    words = _WORD.findall(text)
    content_terms = set(extract_query_terms(" ".join(words)))
    return content_terms | {"".join(extract_terms(word)) for word in words if not word.isascii()}


def _get_word_ids(stored_ids: Sequence[int], word_count: int) -> Sequence[int]:
    return stored_ids[:word_count] if len(stored_ids) >= word_count else range(word_count)


def _align_words(old_words: list[str], new_words: list[str]) -> Iterator[tuple[int, int]]:
    """Yield (new index, old index) for each word that is unchanged or respelled."""
    suffix_length = _count_common_prefix(old_words[::-1], new_words[::-1])
    old_end = len(old_words) - suffix_length
    new_end = len(new_words) - suffix_length
    prefix_length = _count_common_prefix(old_words[:old_end], new_words[:new_end])
    yield from ((index, index) for index in range(prefix_length))
    yield from ((new_end + index, old_end + index) for index in range(suffix_length))
    old_start = new_start = prefix_length
    while old_start < old_end and new_start < new_end:
        old_window = old_words[old_start : min(old_end, old_start + DIFF_WINDOW_WORDS)]
        new_window = new_words[new_start : min(new_end, new_start + DIFF_WINDOW_WORDS)]
        blocks = _diff_windows(old_window, new_window)
        for block in blocks:
            for new_index, old_index in _pair_block_words(block, old_window, new_window):
                yield new_start + block.new_start + new_index, old_start + block.old_start + old_index
        old_start += blocks[-1].old_end
        new_start += blocks[-1].new_end


class _DiffBlock(NamedTuple):
    """One opcode of `SequenceMatcher`."""

    tag: str
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def _diff_windows(old_window: list[str], new_window: list[str]) -> list[_DiffBlock]:
    blocks = [_DiffBlock(*opcode) for opcode in SequenceMatcher(None, old_window, new_window).get_opcodes()]
    is_truncated = DIFF_WINDOW_WORDS in (len(old_window), len(new_window))
    if is_truncated and min(blocks[-1].old_start, blocks[-1].new_start) > DIFF_WINDOW_WORDS // 2:
        blocks.pop()  # The last block may continue beyond the window, so the next window aligns it.
    return blocks


def _pair_block_words(block: _DiffBlock, old_window: list[str], new_window: list[str]) -> Iterator[tuple[int, int]]:
    """Yield (new index, old index), relative to the start of `block`."""
    if block.tag == "equal":
        return enumerate(range(block.new_end - block.new_start))
    return _pair_respellings(old_window[block.old_start : block.old_end], new_window[block.new_start : block.new_end])


def _count_common_prefix(first: list[str], second: list[str]) -> int:
    mismatches = (index for index, (left, right) in enumerate(zip(first, second, strict=False)) if left != right)
    return next(mismatches, min(len(first), len(second)))


def _pair_respellings(old_words: list[str], new_words: list[str]) -> Iterator[tuple[int, int]]:
    """Yield (new index, old index) within one replaced block. A different statement yields nothing."""
    shorter, longer = sorted((len(old_words), len(new_words)))
    if not 0 < shorter <= MAX_RESPELLED_WORDS:
        return
    is_misheard_word = shorter == 1 and longer <= 2
    if is_misheard_word or (longer <= MAX_RESPELLED_WORDS and _is_similar("".join(old_words), "".join(new_words))):
        new_count = len(new_words)
        yield from ((index, ((index + 1) * len(old_words) - 1) // new_count) for index in range(new_count))
        return
    # A respelled word can border on inserted or removed text, so compare the words at both ends of the block.
    for new_index, old_index in ((0, 0), (len(new_words) - 1, len(old_words) - 1)):
        if _is_similar(old_words[old_index], new_words[new_index]):
            yield new_index, old_index


def _is_similar(old_text: str, new_text: str) -> bool:
    matcher = SequenceMatcher(None, old_text[:_MAX_COMPARED_CHARACTERS], new_text[:_MAX_COMPARED_CHARACTERS])
    return matcher.ratio() >= MIN_SPELLING_SIMILARITY
