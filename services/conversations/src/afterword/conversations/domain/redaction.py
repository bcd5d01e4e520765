"""Redacts a copy of a conversation for a key, an MCP client, an integration or a share link."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.common.ml.search import extract_query_terms
from afterword.conversations.domain import labelled_sentences
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.overview import is_quote_present
from afterword.conversations.domain.transcript import Segment, Translation
from afterword.policy.access import AccessLevel
from afterword.policy.labels import has_restricted_label, has_secret_label
from afterword.policy.redaction import WITHHELD_MARKER
from afterword.policy.responses import transform_strings
from afterword.policy.restricted import find_restricted_spans, is_restricted_text
from afterword.policy.secret_values import SecretValues
from afterword.policy.secrets import SECRET_MARKER, find_secret_spans, mask_secrets
from afterword.policy.spans import Span, replace_spans, split_sentences
from afterword.policy.transcripts import Transcript, Utterance

MIN_TERM_LENGTH = 3

type SpanReplacement = tuple[Span, str]
"""A span of a text, and the marker that replaces it."""


class RedactedConversation(NamedTuple):
    aggregate: ConversationAggregate
    withheld_count: int


def redact_aggregate(
    aggregate: ConversationAggregate, level: AccessLevel, iterate: IteratorFactory = iter
) -> RedactedConversation:
    """Return a redacted copy of `aggregate`, or `aggregate` itself for the owner."""
    if level is AccessLevel.OWNER:
        return RedactedConversation(aggregate, 0)
    redactor = Redactor(aggregate, level, iterate)
    conversation = redactor.redact_conversation()
    redacted = ConversationAggregate(conversation, redactor.segments, aggregate.workings, aggregate.is_readable)
    return RedactedConversation(redacted, redactor.withheld_count)


def remove_markers(text: str) -> str:
    return text.replace(WITHHELD_MARKER, "").replace(SECRET_MARKER, "")


class Redactor:
    """Redacts the transcript of `aggregate` on construction, and then the texts that were derived from it.

    A derived text may paraphrase, so it also loses each sentence with a term spoken only in withheld sentences.
    """

    def __init__(self, aggregate: ConversationAggregate, level: AccessLevel, iterate: IteratorFactory = iter) -> None:
        self._aggregate = aggregate
        self._withholds_restricted = level is AccessLevel.DEFAULT
        self._secrets = SecretValues()
        self._restricted_tasks = (
            labelled_sentences.list_restricted_tasks(aggregate) if self._withholds_restricted else []
        )
        self.withheld_count = 0
        segments = aggregate.segments or [Segment(text=aggregate.source_text)]
        replacements, withheld_sentences = self._find_transcript_replacements(segments)
        redacted = [
            self._redact_segment(segment, replacements.get(index, [])) for index, segment in enumerate(segments)
        ]
        self._withheld_terms = _find_exclusive_terms(withheld_sentences, iterate(redacted))
        self.segments = redacted if aggregate.segments else []

    def redact_conversation(self) -> Conversation:
        conversation = Conversation()
        conversation.CopyFrom(self._aggregate.conversation)
        summary = conversation.structured
        user_title = conversation.user_title
        self._remove_restricted_entries(conversation)
        self._remove_redacted_decisions(conversation)
        if user_title:
            summary.ClearField("title")
            conversation.ClearField("user_title")
        elif summary.title:
            summary.title = self.redact_derived_text(summary.title)
        if summary.overview:
            summary.overview = self.redact_derived_text(summary.overview)
        if conversation.source_text:
            conversation.source_text = self.redact_derived_text(conversation.source_text)
        for result in conversation.apps_results:
            result.content = self.redact_derived_text(result.content)
        transform_strings(conversation.external_data, self.redact_derived_text)
        transform_strings(conversation, self._redact_text)  # Every other string, including fields added later.
        if user_title:
            summary.title = conversation.user_title = self._redact_user_title(user_title)
        return conversation

    def redact_derived_text(self, text: str) -> str:
        sentences = split_sentences(text) if self._withheld_terms else []
        return self._redact_text(text, [span for span in sentences if self._has_withheld_term(text[slice(*span)])])

    def redact_alternative_transcript(self, segments: Sequence[TranscriptSegment]) -> None:
        """Edit in place another transcription of the same speech, whose segments the extraction does not cite."""
        transcript = Transcript(Utterance("", segment.text) for segment in segments)
        secret_spans = transcript.find_secret_spans(self._secrets)
        restricted_spans = transcript.find_restricted_spans() if self._withholds_restricted else {}
        for index, segment in enumerate(segments):
            replacements = [(span, WITHHELD_MARKER) for span in restricted_spans.get(index, ())]
            replacements += [(span, SECRET_MARKER) for span in secret_spans.get(index, ())]
            self.withheld_count += len(replacements)
            text = self.redact_derived_text(replace_spans(segment.text, replacements))
            for translation in segment.translations:
                translation.text = self._redact_text(translation.text) if text == segment.text else WITHHELD_MARKER
            segment.text = text

    def _redact_text(self, text: str, withheld_spans: Sequence[Span] = ()) -> str:
        spans = {*withheld_spans, *(find_restricted_spans(text) if self._withholds_restricted else ())}
        replacements = [(span, WITHHELD_MARKER) for span in spans]
        replacements += [(span, SECRET_MARKER) for span in find_secret_spans(text, self._secrets)]
        redacted = replace_spans(text, replacements)
        if replacements:
            self.withheld_count += _count_markers(redacted) - _count_markers(text)
        return redacted

    def _redact_user_title(self, title: str) -> str:
        """A typed title is not captured speech, unless it repeats what is withheld."""
        if self._has_withheld_term(title) and is_restricted_text(title):
            return self._redact_text(title)
        masked = mask_secrets(title, self._secrets)
        if masked != title:
            self.withheld_count += 1
        return masked

    def _has_withheld_term(self, text: str) -> bool:
        return not self._withheld_terms.isdisjoint(extract_query_terms(text))

    def _is_restricted(self, text: str) -> bool:
        return self._has_withheld_term(text) or (self._withholds_restricted and is_restricted_text(text))

    def _remove_restricted_entries(self, conversation: Conversation) -> None:
        items = conversation.structured.action_items
        events = conversation.structured.events
        restricted_ids = {task.id for task in self._restricted_tasks}
        entry_count = len(items) + len(events)
        for index in reversed(range(len(items))):
            if items[index].item_id in restricted_ids or self._is_restricted(items[index].description):
                del items[index]
        for index in reversed(range(len(events))):
            if self._is_restricted(f"{events[index].title}\n{events[index].description}"):
                del events[index]
        self.withheld_count += entry_count - len(items) - len(events)

    def _remove_redacted_decisions(self, conversation: Conversation) -> None:
        """A decision is withheld whole if redaction changed its quote, or if its own text is restricted."""
        decisions = conversation.structured.decisions
        for index in reversed(range(len(decisions))):
            if not is_quote_present(decisions[index], self.segments) or self._is_restricted(decisions[index].text):
                del decisions[index]
                self.withheld_count += 1

    def _find_transcript_replacements(
        self, segments: list[Segment]
    ) -> tuple[dict[int, list[SpanReplacement]], list[str]]:
        """Return the replacements by segment index, and the whole sentences that they remove."""
        aggregate = self._aggregate
        transcript = Transcript(
            Utterance(segment.speaker_name or segment.speaker, segment.text) for segment in segments
        )
        replacements = {
            index: [(span, SECRET_MARKER) for span in spans]
            for index, spans in transcript.find_secret_spans(self._secrets).items()
        }
        markers = dict.fromkeys(labelled_sentences.locate_facts(aggregate, has_secret_label), SECRET_MARKER)
        if self._withholds_restricted:
            locations = [(index, span) for index, spans in transcript.find_restricted_spans().items() for span in spans]
            locations += labelled_sentences.locate_facts(aggregate, has_restricted_label)
            locations += labelled_sentences.locate_tasks(aggregate, self._restricted_tasks)
            locations += _locate_restricted_translations(segments)
            markers |= dict.fromkeys(locations, WITHHELD_MARKER)
        for (index, span), marker in markers.items():
            replacements.setdefault(index, []).insert(0, (span, marker))
        return replacements, [segments[index].text[slice(*span)] for index, span in markers]

    def _redact_segment(self, segment: Segment, replacements: list[SpanReplacement]) -> Segment:
        if replacements:
            text = replace_spans(segment.text, replacements)
            self.withheld_count += max(1, _count_markers(text) - _count_markers(segment.text))
            # The sentences of a translation cannot be aligned with those of the original.
            translations = tuple(Translation(translation.lang, WITHHELD_MARKER) for translation in segment.translations)
            return replace(segment, text=text, translations=translations)
        if segment.translations:
            translations = tuple(
                Translation(translation.lang, self._redact_text(translation.text))
                for translation in segment.translations
            )
            return replace(segment, translations=translations)
        return segment


def _locate_restricted_translations(segments: list[Segment]) -> list[labelled_sentences.Location]:
    """The term rules are most complete for English, so a restricted translation withholds its original."""
    return [
        (index, Span(0, len(segment.text)))
        for index, segment in enumerate(segments)
        if any(is_restricted_text(translation.text) for translation in segment.translations)
        if not is_restricted_text(segment.text)
    ]


def _find_exclusive_terms(withheld_sentences: list[str], redacted_segments: Iterable[Segment]) -> set[str]:
    """Return the search terms that occur in `withheld_sentences` and not in what remains of the transcript."""
    terms = {
        term
        for sentence in withheld_sentences
        for term in extract_query_terms(sentence)
        if len(term) >= MIN_TERM_LENGTH or not term.isascii()
    }
    for segment in redacted_segments:
        if not terms:
            break
        terms.difference_update(extract_query_terms(f"{segment.speaker_name or ''} {segment.text}"))
    return terms


def _count_markers(text: str) -> int:
    return text.count(WITHHELD_MARKER) + text.count(SECRET_MARKER)
