"""The features of a sentence in its conversation, for training and for scoring.

Topic words are replaced by their part of speech, so that the weights do not learn the training meetings' subject.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from afterword.conversations.extraction.notes.sentences import Sentence
from afterword.conversations.extraction.notes.text import STOP_WORDS
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v

CUE_WORDS = v.build_word_set(
    "decide decided decision agree agreed choose chosen stick keep use using drop rid include idea suggest propose "
    "important problem issue main first next last final new best better instead found discuss talk meeting plan"
)
REPLY_WINDOW = 3
"""How many following sentences may hold another speaker's reply."""
QUANTILE_COUNT = 5
_TOKEN = re.compile(r"\w+|\?")
_AGREEMENT = re.compile(
    r"(?:yes|yeah|yep|ok|okay|sure|agreed|deal|alright|all right|right|exactly|great|good|perfect|fine|i agree"
    r"|sounds (?:good|great)|that works|works for me)\b(?!,? but\b)",
    re.IGNORECASE,
)


def extract_features(sentences: Sequence[Sentence], term_sets: Sequence[frozenset[str]]) -> Iterator[set[str]]:
    """Yield the binary features of each sentence. `term_sets` has the content terms of each."""
    frequencies = Counter(term for terms in term_sets for term in terms)
    centralities = [sum(math.log(frequencies[term]) for term in terms) / (len(terms) + 1) for terms in term_sets]
    sorted_centralities = sorted(centralities)
    last_indexes: dict[str, int] = {}
    for index, (sentence, terms) in enumerate(zip(sentences, term_sets, strict=True)):
        tokens = [_generalize_token(token) for token in _TOKEN.findall(sentence.text.lower())]
        introduced_count = sum(term not in last_indexes and frequencies[term] > 1 for term in terms)
        following_terms = frozenset[str]().union(*term_sets[index + 1 : index + 11])
        centrality_rank = bisect_left(sorted_centralities, centralities[index])
        last_indexes.update(dict.fromkeys(terms, index))
        yield {
            "bias",
            *tokens,
            *(f"{first} {second}" for first, second in pairwise(["^", *tokens, "$"])),
            f"length={int(2 * math.log2(len(tokens) + 1))}",
            f"terms={min(len(terms), 10)}",
            f"introduced={min(introduced_count, 4)}",
            f"repeated={min(len(terms & following_terms), 4)}",
            f"centrality={QUANTILE_COUNT * centrality_rank // len(sentences)}",
            f"position={2 * QUANTILE_COUNT * index // len(sentences)}",
            f"agreed={is_agreed(sentences, index)}",
        }


def find_reply(sentences: Sequence[Sentence], index: int) -> Sentence | None:
    """Return the first sentence by another speaker within `REPLY_WINDOW` of `sentences[index]`."""
    speaker = sentences[index].turn.speaker
    following = sentences[index + 1 : index + 1 + REPLY_WINDOW]
    return next((sentence for sentence in following if sentence.turn.speaker != speaker), None)


def is_agreed(sentences: Sequence[Sentence], index: int) -> bool:
    reply = find_reply(sentences, index)
    return bool(reply and _AGREEMENT.match(reply.quote))


def _generalize_token(token: str) -> str:
    if token in STOP_WORDS or token in CUE_WORDS or token == "?":
        return token
    return lexicon.get_tag(token)[:2]
