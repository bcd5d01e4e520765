"""Selects the sentences that cover most of a conversation within a word budget."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise

from afterword.conversations.extraction.notes.reported_speech import has_finite_verb
from afterword.conversations.extraction.notes.scoring import ScoredSentence
from afterword.conversations.extraction.notes.text import STOP_WORDS, count_words
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v

BUDGET_FACTOR = 1.8
"""The word budget is this multiple of the square root of the transcript's word count."""
MIN_BUDGET_WORDS = 16
MAX_BUDGET_WORDS = 300
MAX_CANDIDATES = 400
MAX_SENTENCE_WORDS = 26
MIN_SENTENCE_TERMS = 2
LENGTH_EXPONENT = 0.7
OPENING_BONUS = 1.0
OPENING_WORDS = 40
INTENTION_FACTOR = 1.4
TOPIC_BONUS = 1.0
MAX_TOPIC_MATCHES = 2
PLEASANTRY_FACTOR = 0.3
RUN_ON_FACTOR = 0.3
SALIENCE_EXPONENT = 0.5
COVERED_TERM_FACTOR = 0.2
ANAPHOR_FACTOR = 0.6
QUESTION_FACTOR = 0.7
DISFLUENCY_FACTOR = 0.6
_MARKERS = "|".join(
    sorted(v.EXCLAMATIONS | v.HESITATIONS | v.build_word_set("so and but then well actually basically anyway also"))
)
_LEADING_MARKERS = re.compile(
    rf"(?:(?:{_MARKERS}|because|'?cause|i mean)[,.!]? (?!(?:much|many|far|long|for|to|about|of)\b)"
    r"|(?:right|now|god|first of all|no|sure|look|listen|great|good|fine|sir|madam|ma'am"
    r"|of course|you know|you see|by the way), )+",
    re.IGNORECASE,
)
_TRAILING_MARKERS = re.compile(
    r"(?:, (?:sir|right|madam|please|then|though|yeah|okay|so|you know|i think|i guess))+(?=[.!?]*$)", re.IGNORECASE
)
_INCOMPLETE_ENDINGS = (
    v.ARTICLES | v.CONJUNCTIONS - {"then", "anyway"} | v.build_word_set("my our your their i we of is")
)
_RESTART_WORDS = (v.CONJUNCTIONS | v.DISCOURSE_MARKERS | v.PRONOUNS | v.build_word_set("it's that's despite")) - {"i"}
_SUBJECTS = v.SUBJECT_PRONOUNS | {"you", "it"}
_ANAPHORS = v.build_word_set("it that this these those they he she which")
_INTENTION = re.compile(
    r"(?:i|we)(?:'d like|'ll|'(?:m|re) (?:going|looking|planning)|(?: \w+)? (?:want|need|will|would like))\b",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"\b(?:my name is|(?:nice|good|glad|pleasure) to (?:meet|see|talk)|enjoyed|thanks|thank you|help you)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"\w+")


def strip_discourse_markers(text: str) -> str:
    leading = _LEADING_MARKERS.match(text)
    return _TRAILING_MARKERS.sub("", text[leading.end() :] if leading else text)


def select_key_points(
    sentences: Sequence[ScoredSentence],
    *,
    excluded: Collection[int] = (),
    covered_terms: Collection[str] = (),
    topic_terms: Collection[str] = (),
    is_english: bool = True,
) -> list[ScoredSentence]:
    """Greedily pick sentences by salience and by their terms that are not yet covered, and return them in order.

    `excluded` has indexes into `sentences`. `covered_terms` already occur in another section of the overview, so
    a sentence that mostly consists of them is skipped.
    """
    word_counts = [count_words(scored.sentence.text) for scored in sentences]
    budget = min(MAX_BUDGET_WORDS, max(MIN_BUDGET_WORDS, BUDGET_FACTOR * math.sqrt(sum(word_counts))))
    word_offsets = [0, *accumulate(word_counts)]
    frequencies = Counter(term for scored in sentences for term in scored.terms)
    weights = {
        term: math.sqrt(count)
        * math.log(1 + len(sentences) / count)
        * (COVERED_TERM_FACTOR if term in covered_terms else 1)
        for term, count in frequencies.items()
    }

    def compute_coverage(index: int) -> float:
        return math.fsum(weights[term] for term in sentences[index].terms) / math.pow(
            word_counts[index] + 4, LENGTH_EXPONENT
        )

    indexes = [
        index
        for index, scored in enumerate(sentences)
        if index not in excluded and 2 * len(scored.terms.difference(covered_terms)) >= max(1, len(scored.terms))
    ]
    short_indexes = [index for index in indexes if word_counts[index] <= MAX_SENTENCE_WORDS] or indexes
    candidates = heapq.nlargest(
        MAX_CANDIDATES, short_indexes, key=lambda index: compute_coverage(index) * sentences[index].salience
    )
    priors = {index: _compute_prior(sentences[index], word_offsets[index]) if is_english else 1 for index in candidates}
    priors = {
        index: prior * (1 + TOPIC_BONUS * min(MAX_TOPIC_MATCHES, len(sentences[index].terms.intersection(topic_terms))))
        for index, prior in priors.items()
        if prior
    } or dict.fromkeys(candidates[:1], 1)
    selected: list[int] = []
    while priors and budget > 0:
        best = max(priors, key=lambda index: priors[index] * compute_coverage(index))
        selected.append(best)
        budget -= word_counts[best]
        terms = sentences[best].terms
        weights.update({term: weights[term] * COVERED_TERM_FACTOR for term in terms})
        priors = {index: prior for index, prior in priors.items() if not sentences[index].terms <= terms}
    return [sentences[index] for index in sorted(selected)]


def is_complete_sentence(text: str) -> bool:
    """Whether `text` has a finite verb, and neither breaks off nor has a cut-off word."""
    words = _WORD.findall(text.lower())
    is_broken = any(_is_broken_pair(first, second) for first, second in pairwise(text.split()))
    return bool(words) and words[-1] not in _INCOMPLETE_ENDINGS and not is_broken and has_finite_verb(text)


def _is_broken_pair(first: str, second: str) -> bool:
    """Whether `first` is a cut-off word, or `second` is a capitalised function word that starts an unmarked restart."""
    if not first.isalpha():
        return False
    is_restart = first.islower() and second.istitle() and second.strip(",").lower() in _RESTART_WORDS
    is_short = len(first) <= 3 and first.lower() not in STOP_WORDS
    is_unknown = first.islower() and (len(first) == 1 or not lexicon.is_english(first))
    return is_restart or (is_short and (is_unknown or second.startswith(first)))


def _count_unmarked_clauses(text: str) -> int:
    """Count the subject pronouns that follow a noun, a pronoun or a comma, as in a run-on sentence or a restart."""
    return sum(
        second.lower().partition("'")[0] in _SUBJECTS
        and (second.lower() not in ("you", "it") or first.endswith(","))
        and (first.endswith(",") or lexicon.get_tag(first.lower()).startswith(("NN", "PRP", "JJ", "CD")))
        for first, second in pairwise(text.split())
    )


def _compute_prior(scored: ScoredSentence, word_offset: int) -> float:
    """Discount an English sentence that is hard to read out of context. Zero excludes it."""
    sentence = scored.sentence
    text = strip_discourse_markers(sentence.text)
    if len(scored.terms) < MIN_SENTENCE_TERMS or not is_complete_sentence(text):
        return 0
    words = _WORD.findall(text.lower())
    content_words = [word for word in words if word not in STOP_WORDS]
    repeat_count = len(words) - 1 - len(set(pairwise(words))) + len(content_words) - len(set(content_words))
    repeat_count += sum(first == third and first in _SUBJECTS for first, third in zip(words, words[2:], strict=False))
    repaired_word_count = max(0, count_words(sentence.quote) - count_words(sentence.text))
    is_unterminated = sentence.quote[-1].isalnum() or sentence.quote[-1] == ","
    prior = math.pow(scored.salience, SALIENCE_EXPONENT)
    disfluency_count = repeat_count + repaired_word_count / 2 + text.count(",") / 3 + 2 * is_unterminated
    prior *= math.pow(DISFLUENCY_FACTOR, disfluency_count)
    prior *= 1 + OPENING_BONUS * math.exp(-word_offset / OPENING_WORDS)
    prior *= INTENTION_FACTOR if _INTENTION.match(text) else 1
    prior *= math.pow(RUN_ON_FACTOR, _count_unmarked_clauses(text))
    prior *= PLEASANTRY_FACTOR if _PLEASANTRY.search(text) else 1
    prior *= QUESTION_FACTOR if text.endswith("?") else 1
    return prior * (ANAPHOR_FACTOR if words[0] in _ANAPHORS else 1)
