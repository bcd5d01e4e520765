"""What is known about each word: its usual part of speech from TextBlob's lexicon, and its forms from LemmInflect."""

import functools
import threading
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

WORD_CACHE_SIZE = 50_000
SUFFIX_TAGS = (("ing", "VBG"), ("ed", "VBD"), ("ly", "RB"))
_load_lock = threading.Lock()


@dataclass(frozen=True)
class Verb:
    """A word taken as a verb."""

    lemma: str
    forms: frozenset[str]
    """Which of the Penn forms `VB`, `VBZ`, `VBD`, `VBN` and `VBG` it can be."""
    known: bool
    """False if it is no verb in the dictionary, and the rest is a guess from its ending."""


@functools.cache
def _load_tags() -> dict[str, str]:
    # Read as data, since importing TextBlob takes a second and brings in all of NLTK.
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = path.read_text(encoding="utf-8").splitlines()
    return {entry[0]: entry[1] for entry in map(str.split, lines) if len(entry) > 1}


def load_lexicon() -> None:
    """Read the dictionaries now. LemmInflect's own lazy loading is not safe from two threads."""
    with _load_lock:
        _load_tags()
        inflect(get_verb("texted").lemma, "VBZ")


def is_known(word: str) -> bool:
    return word in _load_tags()


def is_english(word: str) -> bool:
    """The lexicon also has scraps of other languages, marked as foreign words or names."""
    listed = _load_tags().get(word)
    if listed is None:
        return word == "i" or word.capitalize() in _load_tags() or get_verb(word).known or singularize(word) != word
    return listed not in ("FW", "NNP") or word in ("i", "um", "uh")


@functools.lru_cache(WORD_CACHE_SIZE)
def is_name(word: str) -> bool:
    """Whether a lower-case word is known only with a capital: `ghent`, `spanish`."""
    if word in _load_tags() or _load_tags().get(word.capitalize()) not in ("NNP", "NNPS", "JJ"):
        return False
    import lemminflect

    return not lemminflect.getAllLemmas(word).keys() & {"NOUN", "VERB"}


def get_tag(word: str) -> str:
    """The Penn tag that a lower-case word most often has."""
    if word[0].isdigit() or not word[0].isalpha():
        return "CD"
    listed = _load_tags().get(word) or _load_tags().get(word.capitalize())
    return listed or next((guess for suffix, guess in SUFFIX_TAGS if word.endswith(suffix)), "NN")


@functools.lru_cache(WORD_CACHE_SIZE)
def get_verb(word: str) -> Verb:
    import lemminflect

    if lemmas := lemminflect.getAllLemmas(word, "VERB").get("VERB"):
        spellings = lemminflect.getAllInflections(lemmas[0], "VERB")
        forms = {form.replace("VBP", "VB") for form, spelled in spellings.items() if word in spelled}
        if "VBD" in forms and "VBN" not in spellings:
            forms.add("VBN")
        return Verb(lemmas[0], frozenset(forms), known=True)
    for suffix, guessed in (("ed", ("VBD", "VBN")), ("ing", ("VBG",))):
        if word.endswith(suffix) and word.isalpha():
            return Verb(next(iter(lemminflect.getLemma(word, "VERB")), word), frozenset(guessed), known=False)
    return Verb(word, frozenset({"VB"}), known=False)


@functools.lru_cache(WORD_CACHE_SIZE)
def inflect(lemma: str, form: str) -> str:
    import lemminflect

    return str(next(iter(lemminflect.getInflection(lemma, form)), lemma))


@functools.lru_cache(WORD_CACHE_SIZE)
def singularize(noun: str) -> str:
    import lemminflect

    return str(lemminflect.getAllLemmas(noun, "NOUN").get("NOUN", (noun,))[0])
