"""Text operations that all parts of the notes share."""

import re
import textwrap
from collections.abc import Sequence

from afterword.common.ml.search import extract_query_terms
from afterword.conversations.extraction.parsing import vocabulary as v

GENERIC_WORDS = v.build_word_set(
    "thing things something anything nothing everything someone anyone everyone everybody somebody stuff kind sort "
    "lot bit way go going gonna goes get got getting know think thought mean say said see want wanna like one ones "
    "very quite pretty much many more most all other same even still now then well yes don doesn didn isn won let "
    "good great nice fine thank sir madam make made take come put try guess suppose able only also else whatever "
    "mr mrs ms miss dear welcome need"
)
STOP_WORDS = (
    GENERIC_WORDS
    | (v.PRONOUNS | v.DETERMINERS | v.PREPOSITIONS | v.PARTICLES | v.CONJUNCTIONS | v.NEGATIONS)
    | (v.AUXILIARIES | v.BE | v.HAVE | v.DISCOURSE_MARKERS | v.HEDGES | v.HESITATIONS)
    | v.build_word_set("s t d m ll re ve than")
)
_WORD = re.compile(r"\w+")
_UNSPACED_CHARACTER = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def extract_content_terms(text: str) -> frozenset[str]:
    """Return the stems of the words in `text` that are not English stop words."""
    content = _WORD.sub(lambda word: "" if word[0].lower() in STOP_WORDS else word[0], text)
    return frozenset(extract_query_terms(content))


def count_words(text: str) -> int:
    """In scripts without spaces, two characters count as one word."""
    return len(text.split()) + len(_UNSPACED_CHARACTER.findall(text)) // 2


def join_list(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def truncate_text(text: str, max_length: int) -> str:
    """Cut `text` at a word boundary, so that with its ellipsis it has at most `max_length` characters."""
    if len(text) <= max_length:
        return text
    lines = textwrap.wrap(text[: 2 * max_length], max_length - 1)
    return f"{lines[0]}…" if lines else ""
