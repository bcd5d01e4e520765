"""Text to search terms, in any script."""

import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

# Scripts that put no spaces between words, or that join particles to them, are matched by pairs of characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|\p{{So}})", regex.V1)
_ACCENTS = regex.compile(r"[\u0300-\u036f]")
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_FUNCTION_WORDS = frozenset(
    """a about am an and any are as at be been but by can could d did do does for from had has have he her him his how
    i if in into is it its ll m me my of on or our re s she should so some t than that the their them then there these
    they this to us ve was we were what when where which who whom why will with would you your""".split()  # noqa: SIM905
)
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def extract_terms(text: str) -> list[str]:
    """Return the index terms: stems without case or accents, and in unspaced scripts unigrams and bigrams."""
    terms: list[str] = []
    for run, word in _tokenize(text):
        terms += [*run, *_build_bigrams(run)] if run else [_stem_word(word)]
    return terms


def extract_query_terms(query: str) -> list[str]:
    """Return the distinct terms to look up. Function words count only if `query` has no other word."""
    tokens = _tokenize(query)
    content_tokens = [(run, word) for run, word in tokens if word not in _FUNCTION_WORDS]
    terms: list[str] = []
    for run, word in content_tokens or tokens:
        terms += (_build_bigrams(run) or [run]) if run else [_stem_word(word)]
    return list(dict.fromkeys(terms))


def can_embed(text: str) -> bool:
    """Whether `text` is mostly in Latin script. The model gives near-identical vectors to text in other scripts."""
    return 2 * len(_OTHER_SCRIPT.findall(text)) < sum(map(str.isalpha, text))


def _tokenize(text: str) -> list[tuple[str, str]]:
    """Return (run of unspaced characters, word) pairs, in each of which exactly one is non-empty."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _TOKEN.findall(text.casefold())


def _build_bigrams(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


@lru_cache(maxsize=100_000)
def _stem_word(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))
