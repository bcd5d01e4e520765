"""Detects English from the words, since people do not always speak the language that they have set."""

import re
from collections.abc import Sequence

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.turns import Turn

MIN_ENGLISH_SHARE = 0.5
MIN_ENGLISH_SHARE_IF_UNEXPECTED = 0.65


def compute_english_share(text: str) -> float:
    """The share of a text's words that are English. Capitalised words may be names in any language, so do not count."""
    words = [word.partition("'")[0] for word in re.findall(r"[^\W\d_][\w']*", text.replace("’", "'"))]
    plain = [word for word in words if not word[0].isupper() or not word.isascii() or word == "I"]
    return sum(lexicon.is_english(word.lower()) for word in plain) / len(plain) if plain else 1.0


def select_english_turns(turns: Sequence[Turn], language: str) -> tuple[list[Turn], bool]:
    """Return the turns that can be parsed, and whether they are most of the conversation."""
    # No language, or "multi", gives no reason to doubt English.
    min_share = MIN_ENGLISH_SHARE if language.lower()[:2] in ("en", "mu", "") else MIN_ENGLISH_SHARE_IF_UNEXPECTED
    english = [turn for turn in iterate_cooperatively_on_thread(turns) if compute_english_share(turn.text) >= min_share]
    if 2 * sum(len(turn.text) for turn in english) < sum(len(turn.text) for turn in turns):
        return english, False
    # In an English conversation, a short turn of unknown words is more likely a name than another language.
    return list(turns), True
