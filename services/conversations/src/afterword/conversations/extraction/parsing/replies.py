"""What any reply shows: whether it agrees or refuses, and how the other's words sound from this side."""

from dataclasses import replace

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_words

SWAPPED_PRONOUNS = {
    "you": "me",
    "your": "my",
    "yours": "mine",
    "yourself": "myself",
    "me": "you",
    "my": "your",
    "i": "you",
}
ASSENTS = (
    *("on it", "will do", "can do", "leave it with me", "leave it to me", "consider it done", "you got it", "got it"),
    *("happy to", "sounds good", "you bet", "why not", "deal", "fine", "that is right", "correct", "course", "love it"),
)


def is_agreement(reply: list[Clause]) -> bool:
    first, opening = reply[0], get_lowercase_words(reply[0].said[:3])
    echoes_verb = (
        first.who == "i" and not first.rest and not v.AUXILIARIES.isdisjoint(get_lowercase_words(first.group[-1:]))
    )
    says_yes = not v.YES.isdisjoint(opening[:2]) and "not" not in opening and opening[:2] != ["okay", "so"]
    return echoes_verb or says_yes or opens_with(reply, ASSENTS)


def is_refusal(reply: list[Clause]) -> bool:
    early = reply[:3]
    unable = any(
        clause.negated and clause.who in ("i", "") and not clause.has("forget", "worry", "mind", "problem")
        for clause in early
    )
    return (
        unable
        or not v.NO.isdisjoint(get_lowercase_words(reply[0].lead))
        or any(clause.has("sorry", "afraid") for clause in early)
    )


def opens_with(reply: list[Clause], phrases: tuple[str, ...]) -> bool:
    opening = " ".join([word.low for clause in reply[:2] for word in clause.said][:6])
    return any(f" {phrase} " in f" {opening} " for phrase in phrases)


def swap_person(words: list[Word]) -> list[Word]:
    swapped = [SWAPPED_PRONOUNS.get(word.low) for word in words]
    return [replace(word, text=low, low=low) if low else word for word, low in zip(words, swapped, strict=True)]
