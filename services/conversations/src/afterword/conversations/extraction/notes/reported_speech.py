"""Rewrites an English sentence as reported speech: "Could you send it?" becomes "Dana asked Priya to send it."

A sentence whose pronouns or syntax cannot be converted reliably is quoted instead.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from afterword.conversations.extraction.notes.participants import READER
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.phrases import capitalize_first

_CLITICS = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would", "s": "is"}
_CONTRACTION = re.compile(r"\b(?:(I|you|we)'(m|re|ve|ll|d)|^(what|where|who|how|when)'(s))\b(?=(?: (\w+))?)", re.I)
_TOKEN = re.compile(r"\s*(?:\w+(?:['-]\w+)*|\S)")
_REQUEST = re.compile(r"(?:(?:could|can|would|will) you,? (?:(?:please|kindly|just),? )*|please,? )(.+)", re.I)
_SUGGESTION = re.compile(r"(?:let's|shall we|why don't we) (.+)", re.I)
_TOPIC_QUESTION = re.compile(r"(?:how|what) about (.+)", re.I)
_FIRST_PERSON = v.build_word_set("i me my mine myself")
_PLURAL_FIRST_PERSON = v.build_word_set("we us our ours ourselves")
_THIRD_PERSON_PLURAL = v.build_word_set("they them their theirs they're they've they'll they'd")
_QUOTATIVES = v.build_word_set("said says goes \" “ ” let's")
_PRONOUNS_BY_CASE = {
    "they": v.build_word_set("i we"),
    "them": v.build_word_set("me us"),
    "their": v.build_word_set("my our your"),
    "theirs": v.build_word_set("mine ours yours"),
    "themselves": v.build_word_set("myself ourselves yourself"),
}
_CASES = {pronoun: case for case, pronouns in _PRONOUNS_BY_CASE.items() for pronoun in pronouns}
_READER_FORMS = {"they": "you", "them": "you", "their": "your", "theirs": "yours", "themselves": "yourself"}
_SINGULAR_VERBS = {
    "am": "is",
    "are": "is",
    "were": "was",
    "have": "has",
    "do": "does",
    "don't": "doesn't",
    "haven't": "hasn't",
    "aren't": "isn't",
    "weren't": "wasn't",
}
_PLURAL_VERBS = {"am": "are", "was": "were", "wasn't": "weren't"}
_CLAUSE_OPENERS = v.CONJUNCTIONS | v.build_word_set(
    "that think thought hope know heard guess sure say mean maybe now ,"
)
_QUESTION_SUBJECTS = v.SUBJECT_PRONOUNS | v.build_word_set("you it there someone anyone")
_PREVERBAL_ADVERBS = v.EMPHASIS | v.HEDGES | v.build_word_set("still always never often only usually even now ever")


@dataclass(frozen=True)
class Interlocutors:
    speaker: str
    listener: str | None
    """None unless the conversation has exactly two participants."""


def report_sentence(text: str, people: Interlocutors) -> str:
    """`text` has no leading discourse markers."""
    body = _CONTRACTION.sub(_expand_contraction, text.replace("’", "'")).rstrip(".!?…, ")
    words = set(_list_words(_TOKEN.findall(body)))
    is_question = text.endswith("?")
    reported = None
    if not _has_ambiguous_pronouns(words, body):
        reported = _report_directive(body, people) or (
            _report_question(body, people) if is_question else _report_statement(body, people)
        )
    if reported is None:
        quoted = capitalize_first(text.rstrip(", ")) + ("" if text[-1] in ".!?…" else ".")
        return f"{people.speaker} {'asked' if is_question else 'said'}, “{quoted}”"
    return f"{capitalize_first(reported)}."


def join_reports(reports: Sequence[str], names: Sequence[str]) -> str:
    """Join results of `report_sentence` into a paragraph, coordinating pairs and omitting a repeated subject."""
    sentences: list[str] = []
    open_subject = None  # The subject of the last sentence, if another clause can be added to it.
    for report in reports:
        subject = next((name for name in names if report.startswith(f"{name} ")), None)
        if open_subject and subject:
            predicate = report.removeprefix(subject)
            if subject != open_subject:
                predicate = f" {_lowercase_reader(subject)}{predicate}"
            elif sentences[-1].startswith(f"{subject} said that ") and predicate.startswith(" said that "):
                predicate = predicate.removeprefix(" said")
            sentences[-1] = f"{sentences[-1].removesuffix('.')}, and{predicate}"
            open_subject = None
        else:
            sentences.append(report)
            open_subject = subject if report.endswith(".") and ", and " not in report else None
    return " ".join(sentences)


def _expand_contraction(match: re.Match[str]) -> str:
    clitic, following = (match[2] or match[4]).lower(), (match[5] or "").lower()
    is_had = clitic == "d" and (following == "better" or (following and "VB" not in lexicon.get_verb(following).forms))
    return f"{match[1] or match[3]} {'had' if is_had else _CLITICS[clitic]}"


def _has_ambiguous_pronouns(words: set[str], body: str) -> bool:
    """Whether "they" would get two referents, or "I" may be inside a quotation."""
    has_first_person = not words.isdisjoint(_FIRST_PERSON | _PLURAL_FIRST_PERSON)
    quotatives = words & _QUOTATIVES - ({"let's"} if _SUGGESTION.match(body) else set())
    return "let's" in quotatives or (has_first_person and bool(quotatives or words & _THIRD_PERSON_PLURAL))


def _report_directive(body: str, people: Interlocutors) -> str | None:
    if match := _SUGGESTION.fullmatch(body):
        return _join_report(
            people, "suggested", "that you" if READER in (people.speaker, people.listener) else "that they", match[1]
        )
    if match := _TOPIC_QUESTION.fullmatch(body):
        return _join_report(people, "asked", "about", match[1])
    request = _REQUEST.fullmatch(body)
    if request and _is_base_verb(first_word := request[1].split()[0].lower()) and first_word not in ("like", "mind"):
        listener = _lowercase_reader(people.listener or "someone")
        return _join_report(people, "asked", f"{listener} to", request[1])
    return None


def _report_statement(body: str, people: Interlocutors) -> str | None:
    tokens = _TOKEN.findall(body)
    words = _list_words(tokens)
    if words[:1] == ["i"]:
        return _shift_pronouns(body, people, is_speaker_named=False)
    if words[:1] == ["we"] and people.speaker == READER:
        return None
    is_inverted_or_imperative = len(words) < 2 or words[0] in v.AUXILIARIES | {"don't"} or _is_imperative(words)
    if is_inverted_or_imperative or words[0] in v.QUESTION_WORDS - {"when"}:
        return None
    is_common_word = body[1:2].islower() and lexicon.is_known(words[0].partition("'")[0])
    clause = body[0].lower() + body[1:] if is_common_word or words[0] == "a" else body
    return _join_report(people, "said", "that", clause) if has_finite_verb(body) else None


def _report_question(body: str, people: Interlocutors) -> str | None:
    """Undo the inversion of a single-clause question whose subject is a pronoun."""
    tokens = body.split()
    words = [token.lower() for token in tokens]
    index = next((index for index, word in enumerate(words[:5]) if word in v.AUXILIARIES), None)
    if index is None or (index and words[0] not in v.QUESTION_WORDS) or len(words) < index + 3:
        return None
    if words[index + 1] not in _QUESTION_SUBJECTS or not v.AUXILIARIES.isdisjoint(_list_later_clause_starts(words)):
        return None
    auxiliary, subject, rest = words[index], tokens[index + 1], tokens[index + 2 :]
    predicate = [auxiliary, *rest]
    if auxiliary in v.DO and _is_base_verb(rest[0]):
        form = {"does": "VBZ", "did": "VBD"}.get(auxiliary)
        predicate = [lexicon.inflect(rest[0], form) if form else rest[0], *rest[1:]]
    link = " ".join([words[0], *tokens[1:index]]) if index else "if"
    return _join_report(people, "asked", link, " ".join([subject, *predicate]))


def _list_later_clause_starts(words: Sequence[str]) -> list[str]:
    return [word for previous, word in pairwise(words) if previous in ("or", "and") or "," in previous]


def _join_report(people: Interlocutors, verb: str, link: str, clause: str) -> str | None:
    shifted = _shift_pronouns(clause, people, is_speaker_named=True)
    return shifted and f"{people.speaker} {verb} {link} {shifted}"


def _shift_pronouns(clause: str, people: Interlocutors, *, is_speaker_named: bool) -> str | None:
    """Replace first- and second-person pronouns. Returns None if "you" has no known referent."""
    tokens = _TOKEN.findall(clause)
    words = _list_words(tokens)
    has_first_person = not (_FIRST_PERSON | _PLURAL_FIRST_PERSON | _THIRD_PERSON_PLURAL).isdisjoint(words)
    for index, word in enumerate(words):
        if word in v.SECOND_PERSON:
            if people.listener is None:
                return None
            is_listener_named = "you" in words[:index] and not has_first_person
            replacement = _refer_to_listener(word, people.listener, is_named=is_listener_named)
            if word == "you" and replacement != "you" and (not index or words[index - 1] in _CLAUSE_OPENERS):
                _agree_verb(tokens, words, index, is_singular=True)
        elif (word in _CASES and not tokens[index].strip().isupper()) or word == "i":
            replacement = _refer_to_speaker(word, people.speaker, is_named=is_speaker_named)
            if word == "i":
                _agree_verb(tokens, words, index, is_singular=replacement not in ("they", "you"))
                is_speaker_named = True
        else:
            continue
        tokens[index] = tokens[index].replace(tokens[index].strip(), replacement)
    return "".join(tokens)


def _refer_to_speaker(pronoun: str, speaker: str, *, is_named: bool) -> str:
    case = _CASES[pronoun]
    if speaker == READER:
        return _READER_FORMS[case] if pronoun in _FIRST_PERSON else pronoun
    return speaker if pronoun == "i" and not is_named else case


def _refer_to_listener(pronoun: str, listener: str, *, is_named: bool) -> str:
    if listener == READER:
        return pronoun
    if is_named and pronoun != "you":
        return _CASES[pronoun]
    return {"you": listener, "yourself": "themselves"}.get(pronoun, f"{listener}'s")


def _agree_verb(tokens: list[str], words: Sequence[str], subject_index: int, *, is_singular: bool) -> None:
    """Inflect, in `tokens`, the finite verb that follows the subject."""
    index = subject_index + 1
    while index < len(words) and (words[index] in _PREVERBAL_ADVERBS or lexicon.get_tag(words[index]) == "RB"):
        index += 1
    if index == len(words):
        return
    word = words[index]
    inflected = (_SINGULAR_VERBS if is_singular else _PLURAL_VERBS).get(word, word)
    is_present = word not in v.AUXILIARIES and _is_base_verb(word) and "VBD" not in lexicon.get_verb(word).forms
    tokens[index] = tokens[index].replace(
        word, lexicon.inflect(word, "VBZ") if is_singular and is_present else inflected
    )


def has_finite_verb(text: str) -> bool:
    words = _list_words(_TOKEN.findall(text.replace("’", "'")))
    return any(
        word in v.AUXILIARIES
        or re.search(r"n't$|'(?:m|re|ve|ll|d)$|^(?:it|that|there|he|she|what|let)'s$", word)
        or lexicon.get_tag(word) in ("VBZ", "VBD", "VBP")
        or (previous in v.SUBJECT_PRONOUNS | {"you", "it", "please"} and lexicon.get_verb(word).known)
        for previous, word in pairwise(["", *words])
    )


def _is_imperative(words: Sequence[str]) -> bool:
    has_object = words[1] in v.DETERMINERS | v.PRONOUNS | v.PARTICLES
    return _is_base_verb(words[0]) and (has_object or lexicon.get_tag(words[0]) == "VB")


def _is_base_verb(word: str) -> bool:
    verb = lexicon.get_verb(word)
    return verb.known and "VB" in verb.forms and word not in v.MODALS


def _lowercase_reader(name: str) -> str:
    return "you" if name == READER else name


def _list_words(tokens: Sequence[str]) -> list[str]:
    return [token.strip().lower() for token in tokens]
