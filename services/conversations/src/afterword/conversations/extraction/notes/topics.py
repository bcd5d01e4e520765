"""Ranks the noun phrases of an English conversation by how well they describe it."""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.notes.scoring import ScoredSentence
from afterword.conversations.extraction.notes.text import STOP_WORDS
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v

MAX_PHRASE_WORDS = 3
MAX_CANDIDATES = 24
MAX_CONTEXT_SENTENCES = 40
SIMILARITY_WEIGHT = 7
VAGUE_WORDS = frozenset({*v.WEEKDAYS, *v.MONTHS, *v.NUMBERS}) | v.build_word_set(
    "time idea problem moment minute second day week weekend chance point question people person guy today morning "
    "afternoon evening tomorrow yesterday tonight night year month hour couple rest part end fun sense number o'clock "
    "action example fact "
    "matter reason place case type side course dollar percent hundred thousand awesome amazing lovely big "
    "little real whole last next first few own different certain possible wrong bad better best such several enough"
)
_TOKEN = re.compile(r"\w+(?:['’-]\w+)*|[^\w\s]")


@dataclass(frozen=True)
class Topic:
    phrase: str
    score: float
    has_article: bool
    """Whether the phrase was mostly said after a determiner, so that it needs one in a sentence."""


async def rank_topics(
    sentences: Sequence[ScoredSentence], names: Sequence[str], classifier: SentenceClassifier
) -> list[Topic]:
    """Return topics with no word in common, best first. `names` are the participants, who are never topics.

    With the embedding model, a phrase also gains by its similarity to the most salient sentences.
    """
    topics = await asyncio.to_thread(_count_topics, sentences, names)
    salient = sorted(sentences, key=lambda scored: -scored.salience)[:MAX_CONTEXT_SENTENCES]
    texts = [*(topic.phrase for topic in topics), *(scored.sentence.text for scored in salient)]
    vectors = await classifier.embed(texts) if len(topics) > 1 else None
    if vectors is not None:
        centroid = vectors[len(topics) :].sum(axis=0)
        similarities = (vectors[: len(topics)] @ centroid / math.hypot(*centroid)).tolist()
        topics = [
            replace(topic, score=topic.score * math.exp(SIMILARITY_WEIGHT * similarity))
            for topic, similarity in zip(topics, similarities, strict=True)
        ]
    distinct: list[Topic] = []
    used_words: set[str] = set()
    for topic in sorted(topics, key=lambda topic: -topic.score):
        words = {lexicon.singularize(word) for word in topic.phrase.lower().split()}
        if used_words.isdisjoint(words):
            distinct.append(topic)
            used_words |= words
    return distinct


def _count_topics(sentences: Sequence[ScoredSentence], names: Sequence[str]) -> list[Topic]:
    """Group phrases by head noun. A group is named by the wording that covers most words."""
    excluded_words = {word for name in names for word in name.lower().split()}
    wordings_by_head: defaultdict[str, Counter[str]] = defaultdict(Counter)
    determiner_balances: Counter[str] = Counter()
    for scored in iterate_cooperatively_on_thread(sentences):
        for words, has_determiner in _find_noun_phrases(scored.sentence.text):
            head = lexicon.singularize(words[-1].lower())
            if len(head) > 1 and excluded_words.isdisjoint([head, words[-1].lower()]):
                phrase = " ".join(words)
                wordings_by_head[head][phrase] += 1
                determiner_balances[phrase] += 1 if has_determiner else -1
    topics = []
    for wordings in wordings_by_head.values():
        phrase = max(wordings, key=lambda wording: wordings[wording] * (2.5 if " " in wording else 1))
        score = math.sqrt(wordings.total()) * (1.3 if " " in phrase else 1)
        topics.append(Topic(phrase, score, has_article=determiner_balances[phrase] >= 0 and not phrase.istitle()))
    return sorted(topics, key=lambda topic: -topic.score)[:MAX_CANDIDATES]


def _find_noun_phrases(text: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each run of adjectives and nouns that ends in a noun, and whether a determiner precedes it."""
    tokens = [*_TOKEN.findall(text), "."]
    if lexicon.is_known(tokens[0].lower()) and not tokens[0].isupper():
        tokens[0] = tokens[0].lower()
    run: list[tuple[str, str]] = []
    preceding = ""
    for token in tokens:
        tag = _tag_token(token, run[-1][0] if run else preceding)
        if tag in ("NN", "JJ") and not (tag == "JJ" and run and run[-1][1] == "NN"):
            run.append((token, tag))
            continue
        if run and run[-1][1] == "NN" and not _is_vocative(run[-1][0], preceding, token):
            yield [word for word, _ in run[-MAX_PHRASE_WORDS:]], preceding in v.DETERMINERS
        if run or token.lower() not in VAGUE_WORDS:
            preceding = token.lower()
        run = []


def _tag_token(token: str, previous: str) -> str:
    """Return `NN`, `JJ` or another tag. The preceding word decides between noun and verb."""
    word = token.lower()
    is_excluded = word in STOP_WORDS or not word[0].isalpha() or "'" in word or "’" in word
    if is_excluded or lexicon.singularize(word) in VAGUE_WORDS or word in VAGUE_WORDS:
        return ""
    if token != word:
        return "NN"
    tag = lexicon.get_tag(word)
    if tag in ("VB", "VBG", "VBP") and previous in v.ARTICLES | v.POSSESSIVES:
        return "NN"
    is_verb_position = previous in v.SUBJECT_PRONOUNS | v.MODALS or previous in ("to", "you", "please", "let's")
    if (is_verb_position or previous.endswith(("'ll", "n't"))) and lexicon.get_verb(word).known:
        return "VB"
    return tag[:2]


def _is_vocative(word: str, preceding: str, following: str) -> bool:
    is_delimited = preceding in ("", ",", ".", "hi", "hello", "hey", "thanks") and not following[0].isalnum()
    return word[0].isupper() and is_delimited
