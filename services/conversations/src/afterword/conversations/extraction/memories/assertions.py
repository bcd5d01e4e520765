"""A statement as subject, predicate and value, so that memory can tell a changed fact from an additional one."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from afterword.api.conversations.v1.extraction_pb2 import FactArgument
from afterword.conversations.extraction.memories.dates import parse_number
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause
from afterword.conversations.extraction.parsing.phrases import find_relation, join_words, strip_determiner
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words

SYNONYMS = {
    **dict.fromkeys(("reside_in", "be_based_in", "be_located_in"), "live_in"),
    **dict.fromkeys(("work_for", "be_employed_by", "be_employed_at"), "work_at"),
    **dict.fromkeys(("be_from", "grow_up_in"), "come_from"),
    **dict.fromkeys(("love", "enjoy", "adore", "be_into", "be_fond_of"), "like"),
    **dict.fromkeys(("hate", "detest", "loathe"), "dislike"),
    **dict.fromkeys(("be_called", "be_named", "go_by"), "named"),
    **dict.fromkeys(("own", "get"), "have"),
    "be_born_in": "born_in",
    "be_born_on": "born_on",
    "be_married_to": "married_to",
    "be_allergic_to": "allergic_to",
}
BEGINNINGS = {
    **dict.fromkeys(("move_to", "move_back_to", "relocate_to", "settle_in"), "live_in"),
    **dict.fromkeys(("start_at", "join"), "work_at"),
    **dict.fromkeys(("buy", "adopt", "get"), "have"),
    "marry": "married_to",
    "switch_to": "use",
    "become": "be",
    "turn": "aged",
}
"""Events, and the state that each begins."""
ENDINGS = {"quit": "work_at", "leave": "work_at", "resign_from": "work_at", "sell": "have", "move_out_of": "live_in"}
ATTRIBUTES = {
    **dict.fromkeys(("job", "profession", "occupation"), "work_as"),
    **dict.fromkeys(("instrument", "sport"), "play"),
    **dict.fromkeys(("hobby", "passion", "favorite", "favourite"), "like"),
    "name": "named",
    "birthday": "born_on",
    "age": "aged",
    "employer": "work_at",
    "home": "live_in",
    "hometown": "come_from",
}
FREQUENCY = re.compile(
    r"\b(?:(?:once|twice|\w+ (?:times|days|nights)) (?:a|per|every) \w+|every (?:other )?\w+|daily|weekly|monthly"
    rf"|(?:{'|'.join(v.WEEKDAYS)}|weekend|weekday)s)\b",
    re.IGNORECASE,
)
ENTITY_TYPES = {
    **dict.fromkeys(("live_in", "come_from", "born_in"), "place"),
    **dict.fromkeys(("work_at", "study_at"), "organization"),
    **dict.fromkeys(("married_to", "named"), "person"),
}
VALUE_ENDS = (
    v.PREPOSITIONS - {"of"}
    | v.CONJUNCTIONS - {"and"}
    | v.build_word_set(
        "now anymore every last next this these named called again once twice daily weekly monthly yesterday today"
    )
)


@dataclass(frozen=True)
class Assertion:
    predicate: str
    value: list[Word]
    negated: bool = False
    changed: bool = False
    tense: str = ""
    """`past` or `future`; empty for the present."""


def build_arguments(assertion: Assertion, clause: Clause) -> list[FactArgument]:
    """Return the value of `assertion`, then the slots that qualify it: count, frequency, tense and `also`."""
    entity_type = ENTITY_TYPES.get(assertion.predicate, "")
    count, value_words = _split_count(assertion)
    value = join_words(value_words)
    if entity_type and len(value_words) <= 2 and value_words == assertion.value and value.islower():
        value = value.title()
    frequency = FREQUENCY.search(join_words([*clause.lead, *clause.rest]))
    qualifiers = {
        "count": count,
        "frequency": frequency[0].lower() if frequency else "",
        "tense": assertion.tense,
        "also": "also" if clause.has("also", "too") else "",
    }
    arguments = [
        FactArgument(slot="place" if entity_type == "place" else "object", value=value, entity_type=entity_type),
        *(FactArgument(slot=slot, value=qualifier) for slot, qualifier in qualifiers.items()),
    ]
    return [argument for argument in arguments if argument.value]


def _split_count(assertion: Assertion) -> tuple[str, list[Word]]:
    """Split "three children" into "3" and "child". The number in "the 14 bus" is part of a name, not a count."""
    words = assertion.value
    count = parse_number(words[0].low) if len(words) > 1 and assertion.predicate == "have" else None
    if count is None or "and" in get_lowercase_words(words):
        return "", strip_determiner(words)
    return str(count), [*words[1:-1], *build_words(lexicon.singularize(words[-1].low))]


def get_subject(clause: Clause) -> str:
    """`user`, or the name or relation of whom the clause is about."""
    if clause.subject[-1].low in ("i", "we"):
        return "user"
    owner_phrase = list(takewhile(lambda word: word.low not in v.PREPOSITIONS | {"'s"}, clause.subject))
    relation = find_relation(owner_phrase)
    names = [word for word in owner_phrase if word.is_name]
    if names and (relation or owner_phrase[0].is_name):
        return join_words(names)
    return relation or "user"


def build_assertion(clause: Clause, rest: list[Word], is_over: bool) -> Assertion:
    """`rest` is the repaired complement. `is_over` means that the next clause ends the state that this one begins."""
    has_ended = "used" in clause.moods or clause.has("longer", "anymore")
    assertion = _build_attribute(clause, rest) or _build_relation(clause, rest, is_over)
    if assertion.predicate == "stand" and clause.negated:
        return replace(assertion, predicate="dislike")
    if clause.moods & {"will", "want", "plan", "try"}:
        return Assertion(f"plan_to_{clause.lemma}", assertion.value, negated=clause.negated, tense="future")
    is_new = clause.has("now", "nowadays") and "perfect" not in clause.moods
    is_negated = assertion.negated or clause.negated or has_ended
    return replace(assertion, negated=is_negated, changed=assertion.changed or has_ended or is_new)


def _build_attribute(clause: Clause, rest: list[Word]) -> Assertion | None:
    """The assertion in "my birthday is ...", "my favourite film is ...", "my sister's name is ..."."""
    head = clause.subject[-1]
    if clause.lemma != "be" or head.low in ("i", "we") or head.is_name:
        return None
    if find_relation([head]):
        name = _get_value(rest)
        return Assertion("named", name) if name and all(word.is_name for word in name) else None
    nouns = [
        word.low.replace("favourite", "favorite").replace("colour", "color")
        for word in strip_determiner(clause.subject)
    ]
    nouns = nouns[nouns.index("'s") + 1 :] if "'s" in nouns else nouns
    value = rest[1:] if get_lowercase_at(rest, 0) in ("on", "in") else rest
    return Assertion(
        ATTRIBUTES.get(head.low) or "_".join(n for n in nouns if n.isalpha() and n not in ("new", "current")), value
    )


def _build_relation(clause: Clause, rest: list[Word], is_over: bool) -> Assertion:
    lemma = clause.lemma
    has_happened = bool(clause.moods & {"past", "perfect"}) and "progressive" not in clause.moods
    has_happened |= lemma == "quit" and not clause.moods  # Its past tense is spelled like its present.
    if (lemma, get_lowercase_at(rest, 0)) in (("give", "up"), ("take", "up")):
        lemma, rest = "stop" if lemma == "give" else "start", rest[1:]
    lowercase_words = get_lowercase_words(rest)
    if lemma in ("move", "relocate", "switch") and lowercase_words[:1] == ["from"] and "to" in lowercase_words:
        rest = rest[lowercase_words.index("to") :]
    if has_happened and not is_over and not clause.negated and (change := _build_change(lemma, rest)):
        return change
    state = _build_state(lemma, rest)
    if "past" in clause.moods and clause.verb and not state.predicate.startswith(("born_", "come_from")):
        # What once held must not replace what holds now.
        name, value = _split_predicate(lemma, rest)
        return Assertion(name.replace(lemma, clause.verb.low, 1), value, tense="past")
    return state


def _build_change(lemma: str, rest: list[Word]) -> Assertion | None:
    """Return the state that a past event begins or ends, if any."""
    lowercase_words = get_lowercase_words(rest)
    if lemma in ("start", "begin", "stop", "quit") and rest and rest[0].can_be("VBG"):
        state = _build_state(rest[0].verb.lemma, rest[1:])
        return replace(state, negated=lemma in ("stop", "quit"), changed=True)
    if lemma in ("start", "get", "take", "accept") and {"job", "at"} <= set(lowercase_words):
        return Assertion("work_at", _get_value(rest[lowercase_words.index("at") + 1 :]), changed=True)
    name, value = _split_predicate(lemma, rest)
    if name in BEGINNINGS and _fits_predicate(BEGINNINGS[name], value):
        return Assertion(BEGINNINGS[name], value, changed=True)
    if name in ENDINGS and _fits_predicate(ENDINGS[name], value):
        return Assertion(ENDINGS[name], [] if value and value[-1].low == "job" else value, negated=True, changed=True)
    return Assertion("", value, negated=True, changed=True) if lemma in ("stop", "quit") else None


def _fits_predicate(predicate: str, value: list[Word]) -> bool:
    """Return whether `value` has the type that `predicate` needs. One can also join a call or turn a corner."""
    if predicate == "work_at":
        return bool(value) and (value[0].is_name or value[-1].low == "job")
    if predicate == "aged":
        return all(word.tag == "CD" for word in value)
    if predicate == "live_in":
        return bool(value) and (value[-1].is_name or not lexicon.is_known(value[-1].low))
    return True


def _build_state(lemma: str, rest: list[Word]) -> Assertion:
    name, value = _split_predicate(lemma, rest)
    if name == "be" and value and all(word.tag == "CD" or word.low in ("years", "old") for word in value):
        return Assertion("aged", [word for word in value if word.tag == "CD"])
    if name == "be_born_in" and value and value[0].tag == "CD":
        return Assertion("born_in_year", value)
    if SYNONYMS.get(name, name) in ("live_in", "come_from") and get_lowercase_at(value, 0) in ("a", "an"):
        # "A flat in Ghent" is in Ghent; "a flat" alone names no place to replace one with.
        named = [word for word in rest if word.is_name]
        return Assertion(SYNONYMS.get(name, name), named) if named else Assertion(f"{name}_kind_of_place", value)
    return Assertion(SYNONYMS.get(name, name), value)


def _split_predicate(lemma: str, rest: list[Word]) -> tuple[str, list[Word]]:
    """Return the verb joined with its prepositions, and the value that follows them."""
    rest = [word for word in rest if word.tag != "RB" or word.low in v.PARTICLES | VALUE_ENDS]
    links = 0
    if lemma == "be" and (
        get_lowercase_at(rest, 0) in ("called", "named")
        or get_lowercase_at(rest, 1) in v.PREPOSITIONS - {"for", "since"}
    ):
        links = int(rest[0].low not in v.DETERMINERS)
    while get_lowercase_at(rest, links) in v.PREPOSITIONS | v.PARTICLES:
        links += 1
    return "_".join(filter(str.isalpha, [lemma, *get_lowercase_words(rest[:links])])), _get_value(rest[links:])


def _get_value(words: list[Word]) -> list[Word]:
    for index, word in enumerate(words):
        after_name = index > 0 and words[index - 1].is_name and (word.tag == "CD" or word.low in v.ARTICLES)
        starts_frequency = word.tag == "CD" and get_lowercase_at(words, index + 1) in ("times", "days", "nights")
        if word.low in VALUE_ENDS or starts_frequency or (index and word.pause) or after_name:
            return words[:index]
    return words
