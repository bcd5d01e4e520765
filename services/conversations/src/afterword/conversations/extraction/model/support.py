"""Decides whether the transcript supports a text that a language model wrote."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from afterword.common.ml.search import extract_terms
from afterword.conversations.extraction.notes.text import extract_content_terms
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.turns import Turn

MAX_CLAIM_LENGTH = 500
MIN_CLAIM_SUPPORT = 0.51
MIN_SUMMARY_SUPPORT = 0.3
"""A summary paraphrases, so fewer of its content terms need to have been spoken."""
_FRAMING_WORDS = re.compile(
    r"\b(?:user|owner|speakers?|works?|owns?|named|called|years?|old|currently|agreed?|decided?|discuss\w*"
    r"|mentions?|conversation|asks?|talks?)\b",
    re.IGNORECASE,
)
"""Words that a claim may add to what was said: "I am a nurse" supports "User works as a nurse"."""
_LIKING = re.compile(r"\b(?:likes?|loves?|enjoys?|adores?|fond|fan|favou?rite)\b", re.IGNORECASE)
_SPECIFIC_WORD = re.compile(rf"(?<=[^.!?:\s] )[A-Z][a-z]+|\d+|\b(?:{'|'.join(v.NUMBERS)})\b")
"""A name or a number, which must have been spoken."""
_NEGATION = re.compile(r"\b(?:not|never|cannot|no longer|dont|cant)\b|n['’]t\b", re.IGNORECASE)
_NEGATIVE_WORD = re.compile(
    r"\b(?:no|nope|none|dislikes?|hates?|stopped|quit|g[ai]ven? up|avoids?|used to|former\w*|unable|yet)\b",
    re.IGNORECASE,
)
_ASSENT = re.compile(
    rf"\W*(?:{'|'.join(sorted(v.YES))}|of course|no problem|will do|done|on it|agreed|deal|leave (?:it|that)"
    r"|i(?:'ll| will| can| do| am)\b.{0,12}\b(?:it|that|them)|i (?:do|am|will|can)\W*$|ja|oui|s[ií]m?|vale|да)\b"
    r"|\W*(?:はい|好的?|네)",
    re.IGNORECASE,
)


class LocatedQuote(NamedTuple):
    turn_index: int
    text: str


def locate_quote(quote: str, claimed_index: int, turns: Sequence[Turn]) -> LocatedQuote | None:
    """Find `quote` in the turn nearest to `claimed_index` that has it. Case and punctuation may differ."""
    words = re.findall(r"\w+", quote[:MAX_CLAIM_LENGTH])
    if not words:
        return None
    # Only Latin words need whole-word edges; other scripts may have no spaces to mark them.
    pattern = re.compile(r"(?<![a-z])" + r"\W*".join(map(re.escape, words)) + r"(?![a-z])", re.IGNORECASE)
    for index in sorted(range(len(turns)), key=lambda index: abs(index - claimed_index)):
        if match := pattern.search(turns[index].text):
            return LocatedQuote(index, match[0])
    return None


def is_claim_supported(claim: str, quote: str, context: str, names: Iterable[str] = ()) -> bool:
    """Whether most content terms of `claim`, and all its names and numbers, occur in `quote` or in `context`.

    `context` is what the quote may refer to. It counts only if `quote` has a content term of `claim`, or is an assent.
    The participants' `names` need no support.
    """
    name_terms = set(extract_terms(" ".join(names)))
    claim_terms = _extract_claim_terms(claim) - name_terms
    if len(claim) > MAX_CLAIM_LENGTH or not claim_terms:
        return False
    spoken_terms = collect_spoken_terms([quote])
    if not spoken_terms.isdisjoint(claim_terms) or _ASSENT.match(quote):
        spoken_terms |= collect_spoken_terms([context])
    return _has_support(claim, claim_terms, spoken_terms | name_terms, MIN_CLAIM_SUPPORT)


def is_summary_supported(sentence: str, spoken_terms: set[str]) -> bool:
    """`spoken_terms` comes from `collect_spoken_terms` on the transcript and the participants' names."""
    return _has_support(sentence, _extract_claim_terms(sentence), spoken_terms, MIN_SUMMARY_SUPPORT)


def has_same_polarity(claim: str, quote: str, turn_text: str) -> bool:
    """Whether `claim` neither drops nor invents a negation. `quote` is extended to the start of its sentence."""
    quote = re.split(r"[.!?]\s", turn_text.partition(quote)[0])[-1] + quote
    if _NEGATION.search(claim):
        return bool(_NEGATION.search(quote) or _NEGATIVE_WORD.search(quote))
    claim_terms = _extract_claim_terms(claim)
    is_negated = any(
        (negation := _NEGATION.search(clause)) and not claim_terms.isdisjoint(extract_terms(clause[negation.end() :]))
        for clause in re.split(r"[,.;!?]|\b(?:but|and|because|so)\b", quote)
    )
    return not is_negated or bool(_NEGATIVE_WORD.search(claim))


def collect_spoken_terms(texts: Iterable[str]) -> set[str]:
    """Return the terms of `texts`, with the lemmas of irregular words and both spellings of small numbers."""
    terms: set[str] = set()
    for text in texts:
        words = re.findall("[a-z]+", text.lower())
        lemmas = {lemma for word in words for lemma in (lexicon.get_verb(word).lemma, lexicon.singularize(word))}
        terms.update(extract_terms(f"{_LIKING.sub(r'\g<0> liking', text)} {' '.join(lemmas)}"))
        terms.update(map(str, _parse_numbers(words)))
    terms.update(extract_terms(" ".join(word for word, value in v.NUMBERS.items() if str(value) in terms)))
    return terms


def _parse_numbers(words: Sequence[str]) -> set[int]:
    """Return the numbers below 100 that `words` spell."""
    values = [v.NUMBERS.get(word, 0) for word in words]
    compounds = {tens + units for tens, units in pairwise(values) if tens >= 20 > 10 > units}
    return {*values, *compounds} - {0}


def _extract_claim_terms(claim: str) -> frozenset[str]:
    return extract_content_terms(_LIKING.sub("liking", _FRAMING_WORDS.sub("", claim)))


def _has_support(text: str, terms: frozenset[str], spoken_terms: set[str], min_share: float) -> bool:
    specific_terms = terms.intersection(extract_terms(" ".join(_SPECIFIC_WORD.findall(text))))
    return specific_terms <= spoken_terms and len(terms & spoken_terms) >= min_share * len(terms)
