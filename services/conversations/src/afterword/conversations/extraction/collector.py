"""Collects what either path finds, and applies the rules that hold for both."""

from collections.abc import Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact, ExtractedTask, Extraction
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.parsing.words import Word
from afterword.conversations.extraction.tasks.collector import SURE, UNSURE, TaskCollector
from afterword.conversations.extraction.times.expression import TimeExpression
from afterword.conversations.extraction.turns import Turn
from afterword.policy.labels import SECRET_LABELS
from afterword.policy.restricted import find_labels
from afterword.policy.secrets import has_secret_mention, mask_secrets

__all__ = ["NEVER_STORED_LABELS", "SURE", "UNSURE", "ExtractionCollector"]

NEVER_STORED_LABELS = SECRET_LABELS | {"identity_authentication"}


class ExtractionCollector:
    def __init__(self, context: ExtractionContext) -> None:
        self._speakers = context.speakers
        self._secrets = context.secrets
        self._facts: dict[str, ExtractedFact] = {}
        self._secret_quotes: list[ExtractedFact] = []
        self._task_collector = TaskCollector(context)
        self._fact_source_words: set[Word] = set()

    def mark_fact_source(self, words: Sequence[Word]) -> None:
        """Record that the clause spoken as `words` yielded a fact."""
        self._fact_source_words.update(words)

    def is_fact_source(self, words: Sequence[Word]) -> bool:
        return self._fact_source_words.issuperset(words)

    def add_fact(self, fact: ExtractedFact, turn: Turn) -> None:
        """Keep a fact if it is certain that the owner said it, and it gives no secret away."""
        if not NEVER_STORED_LABELS.isdisjoint(fact.sensitivity_labels):
            self._add_secret_quote(fact.quote, turn)
            return
        texts = (fact.content, fact.quote, *(argument.value for argument in fact.arguments))
        has_secret = any(has_secret_mention(mask_secrets(text, self._secrets)) for text in texts)
        if self._speakers.contested or not self._speakers.is_owner(turn) or has_secret:
            return
        fact.sensitivity_labels[:] = sorted({*fact.sensitivity_labels, *find_labels(f"{fact.content}\n{fact.quote}")})
        fact.segment_id = turn.segment_id
        fact.spoken_at.FromDatetime(turn.spoken_at)
        self._facts.pop(fact.content.casefold(), None)  # Said again, it is as new as the last time.
        self._facts[fact.content.casefold()] = fact

    def _add_secret_quote(self, quote: str, turn: Turn) -> None:
        """Record a secret that only the model recognised, as a fact with no content, so that readers can mask it."""
        if mask_secrets(quote, self._secrets) == quote:
            marker = ExtractedFact(quote=quote, segment_id=turn.segment_id, sensitivity_labels=["secret"])
            self._secret_quotes.append(marker)

    def add_task(self, task: ExtractedTask, quote: str, turns: Sequence[Turn], time: TimeExpression | None) -> None:
        self._task_collector.add_task(task, quote, turns, time)

    def build_extraction(self, extractor: str) -> Extraction:
        facts = [*self._facts.values(), *self._secret_quotes]
        return Extraction(extractor=extractor, facts=facts, tasks=self._task_collector.list_tasks())
