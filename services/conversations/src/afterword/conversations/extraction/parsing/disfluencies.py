"""Repairs speech: removes fillers, repetitions and restarts, and applies self-corrections.

A repair replaces a reparandum (the words that the speaker abandons) with the words after the interruption point.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at, get_lowercase_words

MAX_REPEAT_WORDS = 4
MAX_REPARANDUM_WORDS = 7
MAX_CORRECTION_WORDS = 5
EDITING_WORDS = v.build_word_set("oh no wait sorry i mean meant actually make that or rather")
CORRECTION_CUES = v.build_word_set("mean meant make rather wait")
CALENDAR_WORDS = frozenset({*v.WEEKDAYS, *v.MONTHS})
INCOMPLETE_ENDINGS = v.ARTICLES | v.SUBJECT_PRONOUNS | v.build_word_set("my our your their of")
"""Words that cannot end a clause, so a pause after one is an interruption."""
RETRACEABLE_ENDINGS = INCOMPLETE_ENDINGS | v.PREPOSITIONS | v.AUXILIARIES | v.build_word_set("not some very been and")
SUBSTITUTION_CLASSES = (v.ARTICLES | v.POSSESSIVES - {"her"}, v.SUBJECT_PRONOUNS)
INFINITIVE_TAKERS = v.build_word_set("used tend tends seem seems going come came grown grew learned started not have")
PARENTHETICALS = (
    ("like", "i", "said"),
    ("like", "i", "say"),
    ("as", "i", "said"),
    ("i", "guess"),
    ("i", "think"),
    ("let", "us", "see"),
    ("you", "see"),
    ("well",),
    ("oh",),
)
"""Fillers when they stand between two pauses in an incomplete clause."""


def repair_disfluencies(spoken_words: Sequence[Word]) -> list[Word]:
    """Return the words of one sentence as they would be without hesitation, repetition or correction."""
    words = [word for word in _mark_hesitations(spoken_words) if word.low not in v.HESITATIONS]
    fluent_words: list[Word] = []
    index = 0
    while index < len(words):
        if correction_length := _apply_correction(fluent_words, words[index:]):
            index += correction_length
        elif filler_length := _measure_filler(fluent_words, words, index):
            index += filler_length
        else:
            _append_word(fluent_words, words, index)
            index += 1
    hesitation_ends = {following.start for word, following in pairwise(spoken_words) if word.low in v.HESITATIONS}
    return [replace(word, pause=False) if word.start in hesitation_ends else word for word in fluent_words]


def is_correction_of(previous: Sequence[Word], sentence: Sequence[Word]) -> bool:
    """Return whether `sentence` only corrects the one before it: "I live in Tartu. Sorry, I mean Tallinn."."""
    words = [word for word in sentence if word.low not in v.HESITATIONS]
    has_cue = not CORRECTION_CUES.isdisjoint(get_lowercase_words(words[: _measure_editing_phrase(words)]))
    return has_cue and _apply_correction(list(previous), words) > 0


def _mark_hesitations(words: Sequence[Word]) -> list[Word]:
    """Treat a hesitation as a pause before the next word, since many transcripts put no comma there."""
    marked = [replace(word, pause=True) if before.low in v.HESITATIONS else word for before, word in pairwise(words)]
    return [*words[:1], *marked]


def _append_word(fluent_words: list[Word], words: list[Word], index: int) -> None:
    word = words[index]
    if fluent_words and word.pause and (start := _find_restart(fluent_words, words[index : index + 2])) is not None:
        word = replace(word, pause=fluent_words[start].pause)
        del fluent_words[start:]
    elif fluent_words and fluent_words[-1].low in INCOMPLETE_ENDINGS and word.low not in v.SUBJECT_PRONOUNS:
        word = replace(word, pause=False)
    fluent_words.append(word)
    _remove_repetition(fluent_words)


def _find_restart(fluent_words: list[Word], following: list[Word]) -> int | None:
    """Return where the reparandum starts if `following` restarts an incomplete phrase: "I had an, I had a bike"."""
    last, first = fluent_words[-1], following[0]
    if any(last.low in word_class and first.low in word_class for word_class in SUBSTITUTION_CLASSES):
        return len(fluent_words) - 1
    is_word_fragment = len(last.low) <= 2 and last.is_content and last.tag != "CD" and first.low.startswith(last.low)
    if is_word_fragment:
        return len(fluent_words) - 1
    if last.low not in RETRACEABLE_ENDINGS or first.low in v.CONJUNCTIONS:
        return None
    start = _find_last(fluent_words, first.low)
    # "Yes I do, I have two" is an answer and then a statement.
    is_elliptical_answer = last.low in v.AUXILIARIES | {"not"} and first.low in v.SUBJECT_PRONOUNS
    return None if is_elliptical_answer else start


def _find_last(words: list[Word], lowercase: str) -> int | None:
    indexes = reversed(range(max(0, len(words) - MAX_REPARANDUM_WORDS), len(words)))
    return next((index for index in indexes if words[index].low == lowercase), None)


def _remove_repetition(words: list[Word]) -> None:
    for length in range(1, min(MAX_REPEAT_WORDS, len(words) // 2) + 1):
        is_repeated = words[-1].low == words[-1 - length].low and (
            get_lowercase_words(words[-length:]) == get_lowercase_words(words[-2 * length : -length])
        )
        if is_repeated:
            if words[-1].tag not in ("CD", "NNP"):  # "Twenty twenty" and "Bora Bora" are not repetitions.
                del words[-length:]
            return


def _measure_filler(fluent_words: list[Word], words: list[Word], index: int) -> int:
    """Return the length of the filler at `index`, or 0. Clears the pause after one that interrupts a phrase."""
    previous = get_lowercase_at(fluent_words, len(fluent_words) - 1)
    if words[index].low == "like" and previous == "to":  # "Used to like jazz", but "listen to like jazz".
        return int(get_lowercase_at(fluent_words, len(fluent_words) - 2) not in INFINITIVE_TAKERS or words[index].pause)
    length = _measure_discourse_filler(previous, words[index], get_lowercase_at(words, index + 1))
    is_interruption = previous in RETRACEABLE_ENDINGS
    if not length and is_interruption and words[index].pause:
        length = _measure_parenthetical(words, index)
    end = index + length
    if length and is_interruption and end < len(words) and _find_restart(fluent_words, words[end : end + 2]) is None:
        words[end] = replace(words[end], pause=False)
    return length


def _measure_discourse_filler(previous: str, word: Word, following: str) -> int:
    if (word.low, following) in (("you", "know"), ("i", "mean")):
        return 0 if previous in v.AUXILIARIES - v.BE | {"let", "if"} and not word.pause else 2
    if word.low in ("kind", "sort") and following == "of":
        return 0 if previous in v.DETERMINERS | v.QUESTION_WORDS else 2
    return int(word.low == "like" and _is_filler_like(previous, word, following))


def _measure_parenthetical(words: list[Word], index: int) -> int:
    for phrase in PARENTHETICALS:
        end = index + len(phrase)
        if tuple(get_lowercase_words(words[index:end])) == phrase and end < len(words) and words[end].pause:
            return len(phrase)
    return 0


def _is_filler_like(previous: str, like: Word, following: str) -> bool:
    if previous in v.BE | {"not"} and following in v.SUBJECT_PRONOUNS | v.EXCLAMATIONS:
        return False  # "She was like, I quit" reports speech.
    if previous in ("i", "we") and following not in v.SUBJECT_PRONOUNS:
        return like.pause
    precursors = (
        v.BE | v.HAVE | v.PREPOSITIONS | v.DETERMINERS | v.EXCLAMATIONS | {"will", "so", "but", "should", "got"}
    )
    return not previous or like.pause or previous in precursors or following in v.SUBJECT_PRONOUNS


def _measure_editing_phrase(words: Sequence[Word]) -> int:
    """Return the length of a leading "no, sorry, I mean". A final "I" belongs to the repair."""
    length = len(list(takewhile(lambda word: word.low in EDITING_WORDS, words[: MAX_CORRECTION_WORDS + 1])))
    return length - (get_lowercase_at(words, length - 1) == "i")


def _apply_correction(fluent_words: list[Word], words: Sequence[Word]) -> int:
    """If `words` start with a correction, apply it to `fluent_words` and return how many words it used."""
    if not fluent_words or not words or words[0].low not in EDITING_WORDS:
        return 0
    length = _measure_editing_phrase(words)
    cues = set(get_lowercase_words(words[:length]))
    repair = list(words[length:])
    if not repair or cues.isdisjoint(CORRECTION_CUES | {"no", "sorry"}):
        return 0
    if ("make" in cues and "that" not in cues) or (
        cues == {"no"} and not repair[0].pause and repair[0].is_name and words[0].pause
    ):
        return 0  # In "eighty K, no Bristol" the "no" is a determiner.
    replacement = _match_value(fluent_words, repair, cues) or _match_retrace(fluent_words, repair, cues)
    if replacement is None:
        return 0
    start, end, repair_length = replacement
    first = replace(repair[0], pause=fluent_words[start].pause)
    fluent_words[start:end] = [first, *repair[1:repair_length]]
    return length + repair_length


def _get_value_type(word: Word) -> str:
    return "date" if word.low in CALENDAR_WORDS else word.tag if word.tag in ("NNP", "CD") else ""


def _match_value(fluent_words: list[Word], repair: list[Word], cues: set[str]) -> tuple[int, int, int] | None:
    """Match a name, number or date to the last one of its type. Return that span and the repair's length."""
    value_type = _get_value_type(repair[0])
    length = len(list(takewhile(lambda word: _get_value_type(word) == value_type, repair)))
    if not value_type or any(word.tag.startswith(("VB", "MD")) for word in repair[length : length + 1]):
        return None
    # With no explicit cue, "sorry, Tom" may address someone, so only an adjacent name is replaced.
    is_explicit = value_type != "NNP" or not cues.isdisjoint(CORRECTION_CUES)
    max_distance = 3 if is_explicit and cues != {"no"} else 1
    for end in range(len(fluent_words), max(0, len(fluent_words) - max_distance), -1):
        old_value = list(takewhile(lambda word: _get_value_type(word) == value_type, reversed(fluent_words[:end])))
        if old_value:
            return end - len(old_value), end, length
    return None


def _match_retrace(fluent_words: list[Word], repair: list[Word], cues: set[str]) -> tuple[int, int, int] | None:
    """Match a repair that goes back to an earlier word, or that replaces the final noun."""
    first, last = repair[0], fluent_words[-1]
    is_emphatic = (not cues.isdisjoint({"sorry", "no"}) and not cues.isdisjoint(CORRECTION_CUES)) or "meant" in cues
    is_phrase = len(repair) <= MAX_CORRECTION_WORDS and all(
        word.low not in v.AUXILIARIES | v.PRONOUNS | v.NEGATIONS for word in repair
    )
    start = _find_last(fluent_words, first.low)
    if first.low in v.SUBJECT_PRONOUNS:
        is_match = (
            is_emphatic
            and start is not None
            and get_lowercase_at(fluent_words, start + 1) == get_lowercase_at(repair, 1)
        )
    elif first.low in v.PREPOSITIONS | v.ARTICLES:
        start = _find_last(fluent_words, {"a": "an", "an": "a"}.get(first.low, "")) if start is None else start
        is_match = is_phrase and (
            is_emphatic or "sorry" in cues or _get_value_type(repair[-1]) == _get_value_type(last) != ""
        )
    else:
        start = len(fluent_words) - 1
        is_match = is_emphatic and is_phrase and len(repair) == 1 and first.is_content and last.is_content
    return (start, len(fluent_words), 1) if is_match and start is not None else None
