"""Locates the sentences that extraction labelled, which the term rules of `afterword.policy` may not recognise."""

from collections.abc import Callable, Iterable, Iterator

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.common.ml.search import extract_query_terms
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.policy.labels import has_restricted_label
from afterword.policy.restricted import is_restricted_text
from afterword.policy.spans import Span, split_sentences

MAX_REQUEST_DISTANCE = 2
"""How many segments before an acceptance ("Sure, I will") the request that describes the task may be."""

type Location = tuple[int, Span]
"""A segment's index, and a span of its text."""


def locate_facts(aggregate: ConversationAggregate, is_selected: Callable[[Iterable[str]], bool]) -> Iterator[Location]:
    """Yield the sentences quoted by each fact whose labels pass `is_selected`, or its segment if it has no quote."""
    facts = [fact for fact in aggregate.workings.extraction.facts if is_selected(fact.sensitivity_labels)]
    indexes = _index_segments(aggregate) if facts else {}
    for fact in facts:
        index = indexes.get(fact.segment_id)
        if index is None:
            continue
        text = aggregate.segments[index].text
        quote_start = text.find(fact.quote) if fact.quote else -1
        for sentence in split_sentences(text):
            if quote_start < 0 or (sentence.start < quote_start + len(fact.quote) and quote_start < sentence.end):
                yield index, sentence


def list_restricted_tasks(aggregate: ConversationAggregate) -> list[ExtractedTask]:
    tasks = aggregate.workings.extraction.tasks
    return [
        task for task in tasks if has_restricted_label(task.sensitivity_labels) or is_restricted_text(task.description)
    ]


def locate_tasks(aggregate: ConversationAggregate, tasks: list[ExtractedTask]) -> Iterator[Location]:
    """A task has no quote, so yield the sentences in and before its segments that share most terms with it."""
    indexes = _index_segments(aggregate) if tasks else {}
    for task in tasks:
        task_terms = set(extract_query_terms(task.description))
        for cited_index in (indexes[segment_id] for segment_id in task.source_segment_ids if segment_id in indexes):
            overlaps = {
                (index, span): len(
                    task_terms.intersection(extract_query_terms(aggregate.segments[index].text[slice(*span)]))
                )
                for index in range(max(0, cited_index - MAX_REQUEST_DISTANCE), cited_index + 1)
                for span in split_sentences(aggregate.segments[index].text)
            }
            if max_overlap := max(overlaps.values(), default=0):
                yield from (location for location, overlap in overlaps.items() if overlap == max_overlap)
            else:
                yield from ((index, span) for index, span in overlaps if index == cited_index)


def _index_segments(aggregate: ConversationAggregate) -> dict[str, int]:
    return {segment.id: index for index, segment in enumerate(aggregate.segments)}
