"""Finds what the participants of an English conversation decided."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.notes.features import REPLY_WINDOW, find_reply, is_agreed
from afterword.conversations.extraction.notes.key_points import (
    is_complete_sentence,
    strip_discourse_markers,
)
from afterword.conversations.extraction.notes.scoring import ScoredSentence
from afterword.conversations.extraction.notes.sentences import Sentence
from afterword.conversations.extraction.notes.text import count_words, extract_content_terms
from afterword.conversations.extraction.parsing.phrases import capitalize_first

MAX_DECISIONS = 20
MAX_DECISION_WORDS = 32
MAX_DECISION_LENGTH = 500
MIN_PROBABILITY = 0.12
MIN_PROBABILITY_IF_AGREED = 0.05
MAX_PREAMBLE_WORDS = 6
MAX_OPTION_WORDS = 8
MAX_PROPOSAL_DISTANCE = 6
MIN_DUPLICATE_OVERLAP = 0.6
_WE_WILL = r"(?:we(?:'ll| will| shall| won't|(?:'re| are)(?: not)? (?:going to|gonna))|let's)"
_DECLARATION = re.compile(
    r"\b(?:(?:we|i)(?:'ve| have)?(?: all| just| now)? (?:decided|agreed|settled on|opted|voted)"
    r"|(?:the|our|my) (?:final )?decision is|(?:it's|it is|it was|that's) (?:decided|settled|agreed)"
    r"|we(?:'re| are) (?:going|sticking) (?:with|for)"
    rf"|{_WE_WILL}(?: just)? (?:go (?:with|for|ahead)|stick (?:with|to)|settle on))\b|^(?:decision|decided|agreed):",
    re.IGNORECASE,
)
_PLAN = re.compile(rf"^(?:i think )?{_WE_WILL} ", re.IGNORECASE)
_PROPOSAL = re.compile(r"^(?:i think )?we (?:should|don't (?:need|want))\b", re.IGNORECASE)
_ACCEPTANCE = re.compile(
    r"(?:i|we) can (?:live with|agree (?:to|on)|settle for) (?P<object>.+)"
    r"|(?P<subject>.+?) (?:it is(?:,? then)?|(?:works|is (?:fine|good|ok|okay)) (?:for|by|with) (?:me|us))"
    r"|(?:agreed|deal)[,.!] (?P<restatement>.+)",
    re.IGNORECASE,
)
_UNCERTAINTY = re.compile(
    r"\?|\b(?:if|unless|whether|maybe|perhaps|probably|possibly|might|could|would|suppose|wish|hope|hopefully|once"
    r"|until|before we|after we|when we|or|what|how|not sure|don't (?:know|think))\b",
    re.IGNORECASE,
)
_PROCEDURE = re.compile(
    rf"(?:i think )?(?:{_WE_WILL}|we should)(?: just| now| first| then)?"
    r" (?:keep in mind|consider|see|say|talk|discuss|look|think|hear|start|begin|move on"
    r"|get (?:started|back|to)|come back|have a look|have to|need|be|try|wrap|decide"
    r"|go (?:through|over|on|back|to the next))\b",
    re.IGNORECASE,
)
_OBJECTION = re.compile(r"(?:no|nope|i disagree|i don't (?:think|agree)|i'd rather|we can't|(?:\w+, )?but)\b", re.I)
_RETRACTION = re.compile(r"(?:actually|no,? wait|wait,? no|on second thought|(?:scratch|scrap|forget) that)", re.I)
_CLAUSE_WORD = re.compile(
    r"\b(?:i|you|we|it|that|this|there|here|they|he|she|is|are|as|way|which|like)\b", re.IGNORECASE
)


class DetectedDecision(NamedTuple):
    sentence_index: int
    decision: Decision


def find_decisions(scored_sentences: Sequence[ScoredSentence]) -> list[DetectedDecision]:
    """Return at most `MAX_DECISIONS`, in order. Of two that repeat each other, the later one is kept."""
    sentences = [scored.sentence for scored in scored_sentences]
    detected: list[DetectedDecision] = []
    for index, scored in enumerate(iterate_cooperatively_on_thread(scored_sentences)):
        if not (decision := _detect_decision(sentences, index, scored)):
            continue
        detected = [
            previous
            for previous in detected[-4 * MAX_DECISIONS :]
            if not _is_duplicate(scored_sentences[previous.sentence_index].terms, scored.terms)
        ]
        detected.append(DetectedDecision(index, decision))
    detected.sort(key=lambda item: -scored_sentences[item.sentence_index].decision_probability)
    return sorted(detected[:MAX_DECISIONS], key=lambda item: item.sentence_index)


def _detect_decision(sentences: Sequence[Sentence], index: int, scored: ScoredSentence) -> Decision | None:
    sentence = scored.sentence
    text = strip_discourse_markers(sentence.text).replace("’", "'")
    is_too_long = count_words(text) > MAX_DECISION_WORDS or len(sentence.quote) > MAX_DECISION_LENGTH
    if not scored.terms or is_too_long or _UNCERTAINTY.search(text) or _is_withdrawn(sentences, index):
        return None
    if accepted := _detect_acceptance(sentences, index, text.rstrip(".!")):
        return accepted
    if not _states_decision(text, scored, is_agreed=is_agreed(sentences, index)):
        return None
    statement = f"{capitalize_first(text).rstrip('.!, ')}."
    return Decision(text=statement, quote=sentence.quote, segment_ids=[sentence.turn.segment_id])


def _states_decision(text: str, scored: ScoredSentence, *, is_agreed: bool) -> bool:
    """A declaration with an object is a decision. A plan or an agreed proposal also needs the classifier's score."""
    declaration = _DECLARATION.search(text)
    if declaration and count_words(text[: declaration.start()]) <= MAX_PREAMBLE_WORDS:
        return bool(extract_content_terms(text[declaration.end() :])) and is_complete_sentence(f"{text} is decided")
    is_candidate = _PLAN.match(text) or (is_agreed and _PROPOSAL.match(text))
    threshold = MIN_PROBABILITY_IF_AGREED if is_agreed else MIN_PROBABILITY
    is_probable = scored.decision_probability >= threshold
    return bool(is_candidate and is_probable and not _PROCEDURE.match(text) and is_complete_sentence(text))


def _detect_acceptance(sentences: Sequence[Sentence], index: int, text: str) -> Decision | None:
    """Detect the acceptance of an option, as in "Friday it is". It also cites the segment that proposed the option."""
    sentence = sentences[index]
    previous = sentences[index - 1] if index else None
    quote = sentence.quote
    if previous and previous.turn_index == sentence.turn_index and previous.quote.lower() in ("agreed.", "deal."):
        text = f"{previous.quote} {text}"
        quote = sentence.turn.text[previous.start : sentence.end]
    match = _ACCEPTANCE.fullmatch(text)
    option = match[match.lastgroup or 0] if match else ""
    terms = extract_content_terms(option)
    if not terms or count_words(option) > MAX_OPTION_WORDS or _CLAUSE_WORD.search(option):
        return None
    proposal_ids = [
        candidate.turn.segment_id
        for candidate in sentences[max(0, index - MAX_PROPOSAL_DISTANCE) : index]
        if candidate.turn.speaker != sentence.turn.speaker and terms <= extract_content_terms(candidate.text)
    ]
    segment_ids = dict.fromkeys([sentence.turn.segment_id, *proposal_ids[-1:]])
    return Decision(text=f"Agreed: {option}.", quote=quote, segment_ids=segment_ids)


def _is_withdrawn(sentences: Sequence[Sentence], index: int) -> bool:
    """Whether another speaker objects to `sentences[index]`, or anyone retracts it, within `REPLY_WINDOW`."""
    reply = find_reply(sentences, index)
    following = sentences[index + 1 : index + 1 + REPLY_WINDOW]
    return bool(reply and _OBJECTION.match(reply.quote)) or any(_RETRACTION.match(later.quote) for later in following)


def _is_duplicate(first: frozenset[str], second: frozenset[str]) -> bool:
    return len(first & second) >= MIN_DUPLICATE_OVERLAP * len(first | second)
