"""Finds restricted statements with the term rules of `restricted_terms.toml`.

Each word is looked up once, and context patterns see a bounded window, so the time is linear in the text's length.
"""

import functools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from afterword.policy.spans import Span, split_sentences

CONTEXT_WORDS = 10
SUFFIX_KEY_LENGTH = 4
MIN_STEM_LENGTH = 2
MAX_ANSWER_DISTANCE = 3

_WORD = re.compile(r"[^\W_]+(?:'[a-z]{1,2}\b)?|[$£€]")
_FILLERS = frozenset({"uh", "um", "er", "erm", "uhm", "mm", "hmm"})
_QUESTION = re.compile(r"(?:how (?:much|old|bad)|what(?:'s| is| was| are| did| do)|do you|are you|did you)\b", re.I)
_UNFINISHED = re.compile(r"\b(?:is|was|are|with|for|of|about|to|on|at|has|have|me|a|the|my|around)[,.…-]{0,3}$")
_ACKNOWLEDGEMENT = re.compile(
    r"(?:\W{0,3}(?:u[hm]|huh|mm|kay|oh|well|hmm|okay|honestly|let me (?:see|think))\b){1,4}\W{0,3}", re.I
)


@dataclass(frozen=True, slots=True)
class _Rule:
    """See the header of `restricted_terms.toml`."""

    label: str
    before: re.Pattern[str] | None
    after: re.Pattern[str] | None
    near: re.Pattern[str] | None
    unless_near: re.Pattern[str] | None
    unless_before: re.Pattern[str] | None
    unless_after: re.Pattern[str] | None
    requires_both: bool

    def is_satisfied(self, words: list[str], start: int, end: int) -> bool:
        """Whether the context of the term at `words[start:end]` meets this rule's conditions."""
        preceding = " ".join(["", *words[max(0, start - CONTEXT_WORDS) : start]])
        following = " ".join([*words[end : end + CONTEXT_WORDS], ""])
        return self._has_required_context(preceding, following) and not self._is_excluded(preceding, following)

    def _has_required_context(self, preceding: str, following: str) -> bool:
        evidence = [bool(self.before.search(preceding))] if self.before else []
        evidence += [bool(self.after.match(following))] if self.after else []
        if evidence and not (all(evidence) if self.requires_both else any(evidence)):
            return False
        return not self.near or bool(self.near.search(f"{preceding} {following}"))

    def _is_excluded(self, preceding: str, following: str) -> bool:
        return bool(
            (self.unless_near and self.unless_near.search(f"{preceding} {following}"))
            or (self.unless_before and self.unless_before.search(preceding))
            or (self.unless_after and self.unless_after.match(following))
        )


@dataclass(slots=True)
class _RuleIndex:
    phrases_by_first_word: dict[str, list[tuple[list[str], _Rule]]] = field(default_factory=dict)
    suffixes_by_ending: dict[str, list[tuple[str, _Rule]]] = field(default_factory=dict)
    substrings: list[tuple[re.Pattern[str], str]] = field(default_factory=list)
    exceptions: frozenset[str] = frozenset()


def find_labels(text: str) -> set[str]:
    """Return the restricted labels of the statements in `text`. Secrets are masked, and get no label here."""
    return {label for start, end in split_sentences(text) for label in _find_sentence_labels(text[start:end])}


def is_restricted_text(text: str) -> bool:
    return any(_is_restricted_sentence(text[start:end]) for start, end in split_sentences(text))


def find_restricted_spans(text: str) -> list[Span]:
    """Return each restricted sentence, and the sentence that answers or completes it: "Your salary?" "Ninety."."""
    spans = []
    remaining_answers = 0
    for span in split_sentences(text):
        sentence = text[span.start : span.end]
        if _is_restricted_sentence(sentence):
            spans.append(span)
            remaining_answers = MAX_ANSWER_DISTANCE if _is_continuation_expected(sentence) else 0
        elif remaining_answers and _ACKNOWLEDGEMENT.fullmatch(sentence):
            remaining_answers -= 1
        elif remaining_answers:
            spans.append(span)
            remaining_answers = 0
    return spans


def _is_continuation_expected(sentence: str) -> bool:
    return bool(sentence.endswith(("?", "？")) or _QUESTION.match(sentence) or _UNFINISHED.search(sentence[-16:]))


def _is_restricted_sentence(sentence: str) -> bool:
    return next(_find_sentence_labels(sentence), None) is not None


def _find_sentence_labels(sentence: str) -> Iterator[str]:
    index = _load_rules()
    words = _split_words(sentence)
    for position, word in enumerate(words):
        for phrase, rule in index.phrases_by_first_word.get(word, ()):
            end = position + len(phrase)
            if words[position:end] == phrase and rule.is_satisfied(words, position, end):
                yield rule.label
        for suffix, rule in index.suffixes_by_ending.get(word[-SUFFIX_KEY_LENGTH:], ()):
            has_suffix = word.endswith(suffix) and len(word) >= len(suffix) + MIN_STEM_LENGTH
            if has_suffix and word not in index.exceptions and rule.is_satisfied(words, position, position + 1):
                yield rule.label
    if not sentence.isascii():
        yield from (label for pattern, label in index.substrings if pattern.search(sentence.lower()))


def _split_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower().replace("’", "'")) if word not in _FILLERS]


@functools.cache
def _load_rules() -> _RuleIndex:
    document = tomllib.loads(resources.files(__package__).joinpath("restricted_terms.toml").read_text("utf-8"))
    index = _RuleIndex(exceptions=frozenset(document["suffix_exceptions"].split()))
    for entry in document["rule"]:
        rule = _compile_rule(entry, document["fragments"])
        for term in entry.get("terms", "").split(","):
            for variant in {term.replace("(s)", ""), term.replace("(s)", "s")}:
                if phrase := _split_words(variant):
                    index.phrases_by_first_word.setdefault(phrase[0], []).append((phrase, rule))
        for suffix in entry.get("suffixes", "").split():
            index.suffixes_by_ending.setdefault(suffix[-SUFFIX_KEY_LENGTH:], []).append((suffix, rule))
        if substrings := entry.get("substrings", "").split():
            index.substrings.append((re.compile("|".join(substrings)), rule.label))
    return index


def _compile_rule(entry: dict[str, Any], fragments: dict[str, str]) -> _Rule:
    def compile_context(key: str, template: str) -> re.Pattern[str] | None:
        if key not in entry:
            return None
        source = re.sub("<([a-z_]+)>", lambda reference: f"(?:{fragments[reference[1]]})", entry[key])
        source = source.replace("\n", "").replace("~", r"(?:\S+ ){0,3}")
        return re.compile(template.format(source))

    return _Rule(
        label=entry["label"],
        before=compile_context("before", " (?:{})$"),
        after=compile_context("after", "(?:{}) "),
        near=compile_context("near", " (?:{}) "),
        unless_near=compile_context("unless_near", " (?:{}) "),
        unless_before=compile_context("unless_before", " (?:{})$"),
        unless_after=compile_context("unless_after", "(?:{}) "),
        requires_both=entry.get("requires_both", False),
    )
