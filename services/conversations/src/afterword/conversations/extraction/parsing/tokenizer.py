"""Splits speech into sentences of tagged words, with contractions expanded and disfluencies repaired."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.disfluencies import EDITING_WORDS, is_correction_of, repair_disfluencies
from afterword.conversations.extraction.parsing.words import (
    FUNCTION_WORDS,
    TokenizedSentence,
    Word,
    get_lowercase_at,
    get_lowercase_words,
)

# Bracketed text is a transcriber's note, except `SECRET_MARKER`, which is a word.
TOKEN = re.compile(
    r"""(?P<noise>\[(?!hidden\])[^\]\n]{0,40}\]|<[^>\n]{0,40}>|\((?:laugh|cough|sigh|inaudible|pause)\w*\))
    |(?P<word>\[hidden\]|(?:mr|mrs|ms|dr|st|prof)\.|[ap]\.m\b(?:\.(?!\s+(?-i:[A-Z])|$))?
        |[$€£]?\w+(?:(?:[-'’&@/.]|(?<=\d)[:,](?=\d))\w+)*[%+#]*|&)
    |(?P<pause>\.{2,}|[,:…—–()]|\s-+\s|--)|(?P<stop>[.!?;\n]+)|(?P<quote>["“”])""",
    re.IGNORECASE | re.VERBOSE,
)
CLITIC = re.compile(r"(.+?)(n't|'m|'re|'ve|'ll|'d|'s)", re.IGNORECASE)
CLITICS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'s": "'s"}
CONTRACTIONS = {
    **{f"{aux}nt": f"{aux} not" for aux in ("do", "does", "did", "is", "are", "was", "have", "has", "would", "could")},
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    "im": "I am",
    "ive": "I have",
    "ain't": "am not",
    "let's": "let us",
    "lets": "let us",
    "lemme": "let me",
    "gonna": "going to",
    "wanna": "want to",
    "gotta": "got to",
    "hafta": "have to",
    "dunno": "do not know",
    "thats": "that is",
    "whats": "what is",
    "youre": "you are",
    "shes": "she is",
    "hes": "he is",
    "ya": "you",
    "alot": "a lot",
    "fave": "favorite",
    "fav": "favorite",
}
FIXED_PHRASES = {
    ("by", "the", "way"): "btw",
    ("to", "be", "honest"): "honestly",
    ("of", "course"): "sure",
    ("no", "problem"): "okay",
    ("no", "worries"): "okay",
    ("all", "right"): "okay",
    ("thank", "you"): "thanks",
    ("or", "something"): "anyway",
    ("and", "stuff"): "anyway",
    ("as", "well", "as"): "and",
    ("as", "well"): "too",
    ("any", "more"): "anymore",
    ("right", "away"): "now",
    ("straight", "away"): "now",
    ("according", "to"): "supposedly",
    ("at", "some", "point"): "sometime",
    ("one", "of", "these", "days"): "someday",
    ("or", "whatever"): "anyway",
    ("or", "anything"): "anyway",
    ("and", "everything"): "anyway",
    ("and", "all", "that"): "anyway",
    ("in", "case"): "because",
    ("as", "soon", "as", "possible"): "ASAP",
    ("as", "soon", "as"): "once",
    ("as", "long", "as"): "if",
}
PHRASE_STARTS = frozenset(phrase[0] for phrase in FIXED_PHRASES)
MIN_SPELLED_LETTERS = 2
RETURNED_QUESTIONS = (("how", "about"), ("what", "about"), ("and",), ())
"""What precedes a final "you" that hands a question back."""
DEGREE_NAMES = v.build_word_set("master bachelor associate")


def tokenize_sentences(texts: Sequence[tuple[int, str]]) -> Iterator[TokenizedSentence]:
    """Yield the sentences of one speaker's consecutive turns, given as (turn index, text).

    A sentence may continue into the next turn. One that only corrects the previous sentence is merged into it.
    """
    pending: list[TokenizedSentence] = []
    for sentence in chain.from_iterable(map(_split_returned_question, _split_sentences(texts))):
        words = _normalize_words(sentence.words)
        held_words = [word for held in pending[1:] for word in held.words]
        if pending and not pending[0].asked and is_correction_of(pending[0].words, [*held_words, *words]):
            words, pending = [*pending[0].words, *held_words, *words], []
        elif len(pending) != 1 or not EDITING_WORDS.issuperset(get_lowercase_words(words)):
            yield from pending  # A bare "Sorry." is held, since the correction may follow it.
            pending = []
        pending.append(TokenizedSentence(repair_disfluencies(words), sentence.asked))
    yield from pending


def _split_returned_question(sentence: TokenizedSentence) -> list[TokenizedSentence]:
    """Split "I am a nurse how about you?", so that its statement is not taken for a question."""
    words = sentence.words
    for phrase in RETURNED_QUESTIONS if words[-1].low in ("you", "u", "yourself") else ():
        start = len(words) - 1 - len(phrase)
        is_marked = len(phrase) == 2 or (sentence.asked and (phrase or words[-1].pause))
        if start > 2 and is_marked and tuple(get_lowercase_words(words[start:-1])) == phrase:
            return [TokenizedSentence(words[:start], asked=False), TokenizedSentence(words[start:], asked=True)]
    return [sentence]


def _split_sentences(texts: Sequence[tuple[int, str]]) -> Iterator[TokenizedSentence]:
    words: list[Word] = []
    for turn, text in texts:
        pause = quoted = False
        if words and words[-1].low not in FUNCTION_WORDS - v.PRONOUNS and not text[:1].islower():
            yield TokenizedSentence(words, asked=False)
            words = []
        is_uppercase, paired_quotes = text.isupper(), len(re.findall('["“”]', text)) % 2 == 0
        for token in TOKEN.finditer(text):
            if token.lastgroup == "word":
                for spelling in _expand_contraction(token[0].lower() if is_uppercase else token[0]):
                    words.append(_tag_word(spelling, not words, Word("", "", "", turn, *token.span(), pause, quoted)))
                    pause = False
            elif token.lastgroup == "stop" and words:
                yield TokenizedSentence(words, asked="?" in token[0])
                words = []
            elif token.lastgroup == "quote":
                quoted = paired_quotes and not quoted
            elif token.lastgroup == "pause":
                pause = True
    if words:
        yield TokenizedSentence(words, asked=False)


def _expand_contraction(token: str) -> list[str]:
    token = token.replace("’", "'")
    if token.lower() in CONTRACTIONS:
        return CONTRACTIONS[token.lower()].split()
    joined = CLITIC.fullmatch(token)
    return [joined[1], CLITICS[joined[2].lower()]] if joined else [token]


def _tag_word(text: str, first: bool, template: Word) -> Word:
    """A capital marks a name, unless it only opens a sentence. Without capitals, the lexicon knows many names."""
    low = text.lower()
    is_noun_after_pause = (
        template.pause and not first and lexicon.get_tag(low).startswith("NN") and not lexicon.get_verb(low).known
    )
    first = (first or template.pause) and low not in v.MONTHS and not is_noun_after_pause
    common = low in FUNCTION_WORDS or (first and (lexicon.is_known(low) or lexicon.get_verb(low).known))
    if common and text in (low, low.capitalize()) and (first or low not in ("will", "may")):
        return replace(template, text="I" if low == "i" else low, low=low, tag=lexicon.get_tag(low))
    if text != low and text[0].isalpha():
        return replace(template, text=text, low=low, tag="NNP")
    if lexicon.is_name(low) and low not in v.DISCOURSE_MARKERS:
        return replace(template, text=low.capitalize(), low=low, tag="NNP")
    return replace(template, text=text, low=low, tag=lexicon.get_tag(low))


def _normalize_words(words: list[Word]) -> list[Word]:
    """Merge fixed phrases and spelled letters, and expand the contractions that depend on their context."""
    normalized: list[Word] = []
    index = 0
    while index < len(words):
        length, replacement = _merge_words(words, index) or (1, _expand_in_context(words, index))
        normalized += replacement
        index += length
    return normalized


def _merge_words(words: list[Word], index: int) -> tuple[int, list[Word]] | None:
    word = words[index]
    if word.low in PHRASE_STARTS:
        for phrase, single in FIXED_PHRASES.items():
            if tuple(get_lowercase_words(words[index : index + len(phrase)])) == phrase:
                end = (
                    words[index + len(phrase) - 1].end if words[index + len(phrase) - 1].turn == word.turn else word.end
                )
                return len(phrase), [replace(word, text=single, low=single.lower(), tag="UH", end=end)]
    letters = [word]
    while index + len(letters) < len(words) and _continues_spelling(letters[-1], words[index + len(letters)]):
        letters.append(words[index + len(letters)])
    if letters[-1].low == "i" and any(after.is_verb_like for after in words[index + len(letters) :][:1]):
        letters.pop()  # "On T V I saw ..."
    if (
        len(letters) >= MIN_SPELLED_LETTERS
        and any(letter.is_name for letter in letters)
        and len({letter.low for letter in letters}) > 1
    ):
        text = "".join(letter.text for letter in letters).upper()
        return len(letters), [replace(word, text=text, low=text.lower(), tag="NNP", end=letters[-1].end)]
    return None


def _continues_spelling(previous: Word, word: Word) -> bool:
    """Return whether both are letters of an abbreviation that the transcript spells out: "B B C"."""
    are_letters = all(len(letter.text) == 1 and letter.text.isupper() for letter in (previous, word))
    return are_letters and not word.pause and word.turn == previous.turn


def _expand_in_context(words: list[Word], index: int) -> list[Word]:
    word, previous, following = words[index], get_lowercase_at(words, index - 1), words[index + 1 : index + 4]
    if word.low in ("ill", "id") and previous not in v.BE | v.DETERMINERS and following and following[0].is_verb_like:
        expansion = ("I", "will" if word.low == "ill" else "would")
        return [replace(word, text=text, low=text.lower(), tag=lexicon.get_tag(text)) for text in expansion]
    if word.low == "'s" and previous not in DEGREE_NAMES and (auxiliary := _get_contracted_verb(previous, following)):
        return [replace(word, text=auxiliary, low=auxiliary, tag="VBZ")]
    if word.low == "use" and previous in v.SUBJECT_PRONOUNS and get_lowercase_at(following, 0) == "to":
        return [replace(word, text="used", low="used", tag="VBD")]  # The two sound the same.
    return [word]


def _get_contracted_verb(before: str, following: list[Word]) -> str | None:
    """Return the verb that `'s` stands for, or None if it is a possessive."""
    after = get_lowercase_at(following, 0)
    if after in ("got", "been", "had") or (get_lowercase_at(following, 1) == "been" and following[0].tag == "RB"):
        return "has"
    if following and following[0].tag == "VBN" and get_lowercase_at(following, 1) in v.ARTICLES and after != "called":
        return "has"  # A participle with an object is active: "he's built a shed".
    if before in v.PRONOUNS | v.QUESTION_WORDS:
        return "is"
    if not following or before in v.WEEKDAYS or not v.AUXILIARIES.isdisjoint(get_lowercase_words(following[1:3])):
        return None
    noun_follows = len(following) > 1 and following[1].tag in ("NN", "NNS") and not following[1].pause
    predicative = following[0].tag.startswith(("JJ", "RB", "VBG", "VBN", "CD", "NNP")) and not noun_follows
    return "is" if predicative or after in v.DETERMINERS | v.PREPOSITIONS | v.NEGATIONS else None
