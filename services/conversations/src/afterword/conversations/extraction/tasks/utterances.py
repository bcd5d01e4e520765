"""Parses every speaker's turns into utterances, after rewriting indirect speech acts in their direct form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause
from afterword.conversations.extraction.parsing.parser import parse_clauses
from afterword.conversations.extraction.parsing.tokenizer import tokenize_sentences
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at
from afterword.conversations.extraction.tasks.participants import Participant, Participants
from afterword.conversations.extraction.turns import Turn

MENTION = "@"
"""Stands for the mention of a participant, in the patterns and the replacements of `PARAPHRASES`."""
PARAPHRASES = [
    (re.compile(rf"(?<!\S)(?:{pattern})(?= )"), replacement)
    for pattern, replacement in (
        (r"(?:i will )?take (?:an|the|that) action(?: item)? to", "I will"),
        (r"(?:(?:an |the )?action(?: item)?|it|that)(?: is)? (?:on|for) me(?: is)? to", "I will"),
        (r"my (?:action|action item|job|task|plan|next step) is to", "I will"),
        (r"(?:put me down|(?:you can )?count on me|leave it (?:to|with) me) to", "I will"),
        (r"what i (?:would |will )?(?:suggest|propose) is(?: that)? i(?! will| would)", "I will"),
        (r"why do not i|how about i|shall i|(?:do you want|would you like) me to", "I could"),
        (r"i (?:would like|would love|want|need|am asking|will ask) you(?: two| guys| all)? to", "please"),
        (r"what i (?:would like|want|need) you(?: two| guys| all)? to do is(?: to)?", "please"),
        (r"@ going to", "@ will"),
        (r"(?:am|is|are) going to(?= work (?:together|with) )", "will"),
        (r"i (?:would like|want|need|will ask|am going to ask) @ to", "@ will"),
        (r"(?:^|(?<=and )|(?<=for ))@ to", "@ will"),
        (r"for you(?: it is)?(?= the )", "you will work on"),
        (r"you (?:two|both|each|all|guys)(?= (?:will|are|have|can|could|should|need) )", "you"),
        (r"(?:can|could) you (?:two|both|each|all|guys)", "could you"),
        (r"(?:can|could) @(?! and)", "@ could you"),
        (r"(?:it would be \w+ |i was wondering )if you (?:could|can|would)", "could you"),
        (r"(?:^|(?<=^and )|(?<=^so ))if you (?:could|can)|(?:do you think|any chance) you (?:could|can)", "could you"),
        (r"any volunteers to|(?:does anyone want|who wants) to", "can someone"),
        (r"give me (?:until|till)", "by"),
        (r"^(?:you can )?expect", "you will have"),
        (r"your (?:action|job|task|assignment) (?:is|will be) to", "you will"),
    )
]


@dataclass(frozen=True)
class Utterance:
    """One clause, and its position in the conversation."""

    index: int
    sentence_index: int
    speech_index: int
    """Increases whenever the speaker changes."""
    speaker: Participant
    listener: Participant | None
    """The previous other speaker, or the only other participant."""
    clause: Clause
    is_written: bool

    @property
    def spoken_words(self) -> list[Word]:
        return [word for word in (*self.clause.said, *self.clause.complement) if word.turn >= 0]


def parse_utterances(turns: Sequence[Turn], participants: Participants) -> list[Utterance]:
    utterances: list[Utterance] = []
    previous_speaker = listener = None
    sentence_index = 0
    # Each written line stands alone, while speech runs on from one segment into the next.
    speeches = groupby(enumerate(turns), lambda pair: (participants.get_speaker(pair[1]), pair[1].written and pair[0]))
    for speech_index, ((speaker, _), speech) in enumerate(speeches):
        texts = [(turn_index, turn.text) for turn_index, turn in speech]
        if speaker != previous_speaker:
            listener = previous_speaker or _get_only_other(speaker, participants)
        previous_speaker = speaker
        is_written = turns[texts[0][0]].written
        for sentence in iterate_cooperatively_on_thread(tokenize_sentences(texts)):
            words = _merge_nominalized_verbs(_drop_interjections(sentence.words))
            words = _apply_paraphrases(participants.mark_mentions(words), participants)
            sentence_index += 1
            for part in _split_at_addressees(words, participants):
                for clause in parse_clauses(replace(sentence, words=part)):
                    position = len(utterances), sentence_index, speech_index
                    utterances.append(Utterance(*position, speaker, listener, clause, is_written))
    return utterances


def _get_only_other(speaker: Participant, participants: Participants) -> Participant | None:
    others = [member for member in participants.members if member != speaker]
    return others[0] if len(others) == 1 else None


def _drop_interjections(words: list[Word]) -> list[Word]:
    """Remove the "what" of "you know what, ...", which the parser would read as a question word."""
    kept = [word for word, following in pairwise(words) if word.low != "what" or not following.pause]
    return [*kept, *words[-1:]]


def _merge_nominalized_verbs(words: list[Word]) -> list[Word]:
    """Make one noun of two verbs after an article, as in "the meet and greet", so that no clause starts inside it."""
    merged: list[Word] = []
    for word in words:
        merged.append(word)
        if len(merged) >= 4 and merged[-4].low in v.ARTICLES and merged[-2].low == "and":
            first = merged[-3]
            if first.tag == "VB" and word.tag in ("VB", "VBP"):
                text = f"{first.low} and {word.low}"
                merged[-3:] = [replace(first, text=text, low=text, tag="NN", end=word.end)]
    return merged


def _apply_paraphrases(words: list[Word], participants: Participants) -> list[Word]:
    """Apply each of `PARAPHRASES`. A replacement keeps the offsets of the words that it replaces."""
    text = None
    for pattern, replacement in PARAPHRASES:
        text = text or " ".join(
            MENTION if participants.get_mentioned(word) else word.low.replace(" ", "_") for word in words
        )
        for match in reversed(list(pattern.finditer(text))):
            start = match.string.count(" ", 0, match.start())
            end = start + match[0].count(" ") + 1
            first, last = words[start], words[end - 1]
            mention = next(filter(participants.get_mentioned, words[start:end]), first)
            inserted = [mention if word.text == MENTION else word for word in build_words(replacement)]
            inserted = [replace(word, turn=first.turn, start=first.start, end=last.end) for word in inserted]
            inserted[0] = replace(inserted[0], pause=first.pause)
            words = [*words[:start], *inserted, replace(words[end], pause=False), *words[end + 1 :]]
            text = None
    return words


def _split_at_addressees(words: list[Word], participants: Participants) -> Iterator[list[Word]]:
    """Split a list of assignments, as in "Ana the budget, and Tom the venue", before each name."""
    boundaries = [
        index - (words[index - 1].low == "and")
        for index, word in enumerate(words)
        if index > 2
        and participants.get_mentioned(word)
        and (word.pause or words[index - 1].low in ("and", "for") or words[index - 1].tag.startswith("NN"))
        and not words[index - 2].is_name
        and get_lowercase_at(words, index + 1) in {"the", "you", *v.AUXILIARIES}
    ]
    return (words[start:end] for start, end in pairwise([0, *boundaries, len(words)]) if start < end)
