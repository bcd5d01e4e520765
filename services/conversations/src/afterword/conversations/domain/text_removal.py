"""Removes text that was deleted from a transcript from everything derived from it, except what the owner wrote."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.common.ml.search import extract_query_terms, extract_terms
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.items import mark_renamed_entries
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.overview import filter_overview, is_quote_present
from afterword.conversations.domain.transcript import build_fallback_title, split_sentences, split_words

MAX_RESPELLED_WORDS = 2
MIN_UNCHANGED_RATIO = 0.5
_WORD_PATTERN = re.compile(r"\w+")

type Trigram = tuple[str, str, str]


@dataclass(frozen=True)
class RemovedText:
    """The search terms and word trigrams that no longer occur anywhere in a transcript."""

    terms: frozenset[str]
    trigrams: frozenset[Trigram]
    respellings: dict[str, str] = field(default_factory=dict)
    """The word that replaced each of these case-folded words."""

    def __bool__(self) -> bool:
        return bool(self.terms or self.trigrams)

    def is_present_in(self, text: str) -> bool:
        return not (self.terms.isdisjoint(extract_terms(text)) and self.trigrams.isdisjoint(_list_trigrams(text)))

    def respell_words(self, text: str) -> str:
        return _WORD_PATTERN.sub(lambda word: self.respellings.get(word[0].casefold(), word[0]), text)

    def remove_sentences(self, text: str) -> str:
        """For prose: respells words, then drops each sentence that still has removed text."""
        if not self.is_present_in(text):
            return text
        return "".join(
            sentence for sentence in split_sentences(self.respell_words(text)) if not self.is_present_in(sentence)
        ).strip()

    def remove_words(self, text: str) -> str:
        """For a label that must be kept: respells words, then drops each word that was removed."""
        if self.terms.isdisjoint(extract_terms(text)):
            return text
        return " ".join(word for word in self.respell_words(text).split() if self.terms.isdisjoint(extract_terms(word)))


def find_removed_text(
    old_texts: Sequence[str], remaining_texts: Iterable[str], iterate: IteratorFactory = iter
) -> RemovedText:
    removed_terms = {term for text in iterate(old_texts) for term in extract_query_terms(text)}
    removed_trigrams = {trigram for text in iterate(old_texts) for trigram in _list_trigrams(text)}
    for text in iterate(remaining_texts):
        if removed_terms:
            removed_terms.difference_update(extract_terms(text))
        if removed_trigrams:
            removed_trigrams.difference_update(_list_trigrams(text))
    return RemovedText(frozenset(removed_terms), frozenset(removed_trigrams))


def diff_correction(
    aggregate: ConversationAggregate, index: int, new_text: str, iterate: IteratorFactory = iter
) -> RemovedText:
    """What replacing the text of `aggregate.segments[index]` with `new_text` removes from the transcript."""
    texts = [segment.text for segment in aggregate.segments]
    old_text = texts.pop(index)
    removed = find_removed_text([old_text], [new_text, *texts], iterate)
    pairs = _pair_respellings(old_text, new_text)
    return replace(
        removed, respellings={old: new for old, new in pairs if not removed.terms.isdisjoint(extract_terms(old))}
    )


def remove_derived_text(aggregate: ConversationAggregate, removed: RemovedText) -> None:
    """Call once `aggregate.segments` no longer has the text."""
    conversation = aggregate.conversation
    summary = conversation.structured
    if removed.is_present_in(summary.title):
        title = removed.respell_words(summary.title)
        summary.title = conversation.user_title or (
            build_fallback_title(aggregate.segments) if removed.is_present_in(title) else title
        )
    if not conversation.overview_edited and removed.is_present_in(summary.overview):
        overview = removed.respell_words(summary.overview)
        summary.overview = filter_overview(overview, lambda text: not removed.is_present_in(text))
    for result in conversation.apps_results:
        result.content = removed.remove_sentences(result.content)
    for event in summary.events:
        event.title = removed.remove_words(event.title)
        event.description = removed.remove_sentences(event.description)
    _remove_from_decisions(aggregate, removed)
    _remove_from_items(aggregate, removed)


def replace_source_text(aggregate: ConversationAggregate, index: int, new_text: str, removed: RemovedText) -> None:
    """Apply a correction of `aggregate.segments[index]`, which still has its old text, to `source_text`."""
    if not aggregate.source_text:
        return
    old_text = aggregate.segments[index].text
    preceding_count = sum(segment.text.count(old_text) for segment in aggregate.segments[:index])
    fragments = aggregate.source_text.split(old_text, preceding_count + 1) if old_text else []
    if len(fragments) == preceding_count + 2:
        source_text = old_text.join(fragments[:-1]) + new_text + fragments[-1]
    else:
        source_text = removed.remove_sentences(aggregate.source_text)
    aggregate.conversation.source_text = source_text
    aggregate.conversation.external_data.fields.pop("text", None)


def _remove_from_decisions(aggregate: ConversationAggregate, removed: RemovedText) -> None:
    """Drop each decision that has removed text or has lost its quote. The next extraction may find it again."""
    decisions = aggregate.conversation.structured.decisions
    for index in reversed(range(len(decisions))):
        if removed.is_present_in(decisions[index].text) or not is_quote_present(decisions[index], aggregate.segments):
            del decisions[index]


def _remove_from_items(aggregate: ConversationAggregate, removed: RemovedText) -> None:
    """Tasks and list entries keep their ids for the next extraction. Facts keep only their labels."""
    mark_renamed_entries(aggregate)
    entries = aggregate.conversation.structured.action_items
    extraction = aggregate.workings.extraction
    for index in reversed(range(len(entries))):
        entry = entries[index]
        if not entry.renamed and removed.is_present_in(entry.description):
            entry.description = removed.remove_words(entry.description)
            if not entry.description:
                del entries[index]
    for task in extraction.tasks:
        task.description = removed.remove_words(task.description)
        task.quote = removed.remove_words(task.quote)
        task.owed_by = removed.remove_words(task.owed_by)
        task.owed_to = removed.remove_words(task.owed_to)
    stale_ids = aggregate.stale_segment_ids
    for fact in extraction.facts:
        fact.quote = removed.remove_words(fact.quote)
        if fact.segment_id in stale_ids and not removed.terms.isdisjoint(extract_terms(fact.content)):
            fact.CopyFrom(
                ExtractedFact(id=fact.id, segment_id=fact.segment_id, sensitivity_labels=fact.sensitivity_labels)
            )


def _pair_respellings(old_text: str, new_text: str) -> list[tuple[str, str]]:
    """(case-folded old word, new word) for each word that was replaced in an otherwise similar text."""
    old_words = _WORD_PATTERN.findall(old_text.casefold())
    new_words = _WORD_PATTERN.findall(new_text)
    matcher = SequenceMatcher(None, old_words, [word.casefold() for word in new_words])
    if matcher.ratio() < MIN_UNCHANGED_RATIO:
        return []
    return [
        pair
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if tag == "replace" and old_end - old_start == new_end - new_start <= MAX_RESPELLED_WORDS
        for pair in zip(old_words[old_start:old_end], new_words[new_start:new_end], strict=True)
    ]


def _list_trigrams(text: str) -> list[Trigram]:
    words = split_words(text)
    return list(zip(words, words[1:], words[2:], strict=False))
