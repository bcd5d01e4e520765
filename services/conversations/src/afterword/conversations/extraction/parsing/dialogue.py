"""Follows a conversation from turn to turn, and gives the owner's clauses with their references filled in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.answers import expand_reply
from afterword.conversations.extraction.parsing.clause import Clause, Stance
from afterword.conversations.extraction.parsing.parser import parse_clauses
from afterword.conversations.extraction.parsing.phrases import find_noun_phrases, find_relation
from afterword.conversations.extraction.parsing.tokenizer import tokenize_sentences
from afterword.conversations.extraction.parsing.words import (
    Word,
    build_words,
    get_lowercase_words,
)
from afterword.conversations.extraction.speakers import Speakers, get_speaker_name
from afterword.conversations.extraction.turns import Turn

RETRACTION = re.compile(
    r"\b(?:(?:just|only|am) (?:kidding|joking)|never mind|(?:scratch|forget) (?:that|it)|not really$)"
)
PERSONAL_WORDS = (
    v.YES
    | v.SECOND_PERSON
    | v.build_word_set("i im ive ill me my we our us let lets please user need gotta remember forget will")
)
SAMPLED_TURNS = 1500
MAX_RETRACTION_WORDS = 4
MAX_ANTECEDENT_DISTANCE = 4
"""How many clauses back a reply or a retraction can point."""


@dataclass(frozen=True)
class Speech:
    """All that one person says before another speaks."""

    turn: Turn
    own: bool
    clauses: list[Clause]
    listener: str | None
    """The name of the person being answered."""


@dataclass(frozen=True)
class ParsedDialogue:
    turns: Sequence[Turn]
    """The parsed turns, with secrets masked. `Word.turn` is an index into them."""
    speeches: list[Speech]


def select_turns(turns: Sequence[Turn]) -> list[Turn]:
    """The turns that speak of "me" or "you" or agree, those around them, and a spread of the rest for topics.

    Below SAMPLED_TURNS that is all of them.
    """
    step = len(turns) // SAMPLED_TURNS + 1
    kept = set(range(0, len(turns), step))
    for index, turn in enumerate(iterate_cooperatively_on_thread(turns)):
        if turn.written or not PERSONAL_WORDS.isdisjoint(re.findall("[a-z]+", turn.text.lower())):
            kept.update(range(index - 2, index + 3))
    return [turn for index, turn in enumerate(turns) if index in kept]


def parse_speeches(turns: Sequence[Turn], speakers: Speakers) -> Iterator[Speech]:
    context_clauses: list[Clause] = []
    pending: list[Clause] = []
    listener = speakers.guests[0] if len(speakers.guests) == 1 else None
    # Each written line stands alone, while speech runs on from one segment into the next.
    for _, run in groupby(
        enumerate(turns), lambda offset: (offset[1].speaker, offset[1].is_user, offset[1].written and offset[0])
    ):
        numbered = list(run)
        turn = numbered[0][1]
        own = speakers.is_owner(turn)
        spoken = tokenize_sentences([(number, part.text) for number, part in numbered])
        clauses = [clause for sentence in iterate_cooperatively_on_thread(spoken) for clause in parse_clauses(sentence)]
        if own:
            clauses = expand_reply(context_clauses, clauses)
            _resolve_pronouns(clauses)
            _apply_retractions(clauses)
        yield Speech(turn, own, clauses, listener)
        if not own or speakers.contested:
            context_clauses, pending = [*pending, *clauses], []
        else:
            # A request stays open while the owner only asks what it means.
            context_clauses, pending = (
                [],
                context_clauses[-MAX_ANTECEDENT_DISTANCE:] if all(clause.asked for clause in clauses) else [],
            )
        listener = listener if own else get_speaker_name(turn.speaker)


def _resolve_pronouns(clauses: list[Clause]) -> None:
    """Replace a subject "he", "she" or "who" with its antecedent.

    Only `clauses`, which are the owner's, are searched: a guest's "my sister" is not the owner's.
    """
    for index, clause in enumerate(iterate_cooperatively_on_thread(clauses[1:]), 1):
        previous = clauses[index - 1]
        if clause.who in ("he", "she"):
            clause.subject = _find_person_antecedent(clauses[max(0, index - 2) : index], clause.who) or clause.subject
        elif get_lowercase_words(clause.lead) == ["who"] and not clause.subject and not clause.asked:
            clause.subject = _find_person_antecedent([_keep_last_noun_phrase(previous)])
            clause.stance = previous.stance


def _keep_last_noun_phrase(clause: Clause) -> Clause:
    """A clause less all but its last noun phrase, which is the one that "who" can refer to."""
    return replace(
        clause, subject=clause.subject if clause.who == "i" else [], rest=[*[[], *find_noun_phrases(clause.rest)][-1]]
    )


def _find_person_antecedent(preceding: list[Clause], pronoun: str = "") -> list[Word]:
    excluded = {"he": v.FEMALE_RELATIONS, "she": v.MALE_RELATIONS}.get(pronoun, frozenset()) | {"family"}
    for clause in reversed(preceding):
        if clause.stance is Stance.REPORTED:
            break
        for phrase in (*find_noun_phrases(clause.subject), *find_noun_phrases(clause.rest)):
            if (relation := find_relation(phrase[::-1])) and relation not in excluded:
                had = clause.who == "i" and clause.lemma == "have" and lexicon.singularize(relation) == relation
                return build_words(f"my {relation}") if had or phrase[0].low in ("my", "our") else []
            if phrase[0].is_name and phrase[0] in (*clause.subject, *clause.rest[:1]):
                return phrase
    return []


def _apply_retractions(clauses: list[Clause]) -> None:
    """Apply "just kidding" to the claim before it."""
    for index, clause in enumerate(clauses):
        if len(clause.words) <= MAX_RETRACTION_WORDS and RETRACTION.search(" ".join(get_lowercase_words(clause.said))):
            preceding = clauses[max(0, index - MAX_ANTECEDENT_DISTANCE) : index]
            for claim in [claim for claim in preceding if claim.subject and claim.rest][-1:]:
                claim.stance = Stance.UNREAL
