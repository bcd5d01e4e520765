"""Scans a transcript as one text, because a question and its answer, or a value and its repeat, are in two turns."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from afterword.policy.restricted import find_restricted_spans, is_restricted_text
from afterword.policy.secret_names import can_name_secret
from afterword.policy.secret_values import SecretValues
from afterword.policy.secrets import SECRET_MARKER, find_secret_spans
from afterword.policy.spans import Span, replace_spans

type SpansByIndex = dict[int, list[Span]]
"""Spans within each utterance's own text, by the utterance's index."""


class Utterance(NamedTuple):
    speaker: str
    text: str


class Transcript:
    def __init__(self, utterances: Iterable[Utterance]) -> None:
        self._texts: list[str] = []
        self._starts: list[int] = []
        prefixes: dict[str, str] = {}
        lines = []
        length = 0
        for speaker, text in utterances:
            if speaker not in prefixes:
                prefixes[speaker] = _build_prefix(speaker)
            lines.append(f"{prefixes[speaker]}{text}\n")
            self._texts.append(text)
            self._starts.append(length + len(prefixes[speaker]))
            length += len(lines[-1])
        self._joined = "".join(lines)

    def find_secret_spans(self, values: SecretValues) -> SpansByIndex:
        """As `secrets.find_secret_spans`, which adds to `values`."""
        return self._split_spans(find_secret_spans(self._joined, values))

    def find_restricted_spans(self) -> SpansByIndex:
        return self._split_spans(find_restricted_spans(self._joined))

    def mask_secrets(self, values: SecretValues) -> list[str]:
        """Return each utterance's text with its secrets masked."""
        texts = list(self._texts)
        for index, spans in self.find_secret_spans(values).items():
            texts[index] = replace_spans(texts[index], ((span, SECRET_MARKER) for span in spans))
        return texts

    def _split_spans(self, spans: list[Span]) -> SpansByIndex:
        spans_by_index: SpansByIndex = {}
        for span in spans:
            first_index = max(0, bisect_right(self._starts, span.start) - 1)
            for index in range(first_index, bisect_right(self._starts, span.end)):
                offset = self._starts[index]
                start = max(0, span.start - offset)
                end = min(len(self._texts[index]), span.end - offset)
                if start < end:
                    spans_by_index.setdefault(index, []).append(Span(start, end))
        return spans_by_index


def _build_prefix(speaker: str) -> str:
    """A typed line such as "Password: tulip" or "Salary: 90k" is stored as an utterance of that "speaker"."""
    return f"{speaker} is " if can_name_secret(speaker) or is_restricted_text(f"my {speaker}") else ""
