"""One clause, parsed: who, the verb with its helpers, and the rest."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at, get_lowercase_words

CHAINING_VERBS = {
    **dict.fromkeys(("going", "about", "promise", "promised", "agreed"), "will"),
    **dict.fromkeys(("need", "needs", "have", "has", "got", "ought", "supposed"), "must"),
    **dict.fromkeys(("plan", "planning", "intend", "meaning", "meant", "decided"), "plan"),
    **dict.fromkeys(("want", "wants", "like", "love", "hope", "hoping"), "want"),
    **dict.fromkeys(("forgot", "forgetting", "forgotten", "needed", "had", "wanted"), "missed"),
    **dict.fromkeys(("remember", "sure", "managed"), "sure"),
    **dict.fromkeys(("try", "trying"), "try"),
    **dict.fromkeys(("happy", "able", "glad"), "can"),
    "forget": "forget",
    "used": "used",
}
"""Words that take "to" and another verb, and the mood that they give it."""
DESTINATIONS = v.build_word_set("school work bed church college town court class")
LIGHT_VERB_PREFIXES = (
    ["go", "ahead", "and"],
    ["go", "and"],
    ["try", "and"],
    ["make", "sure", "i"],
    ["make", "sure", "to"],
)
ADVERBS = (
    v.EMPHASIS
    | v.HEDGES
    | v.NEGATIONS
    | v.build_word_set("still always often now even ever only both all please better")
)


class Stance(Enum):
    """How far the speaker stands behind a clause."""

    ASSERTED = auto()
    HEDGED = auto()
    UNREAL = auto()
    """Supposed, wished, denied, or dependent on a condition."""
    REPORTED = auto()
    """Someone else's words, in which "I" is not the speaker."""


@dataclass
class Clause:
    said: list[Word]
    """The words to quote for it."""
    lead: list[Word] = field(default_factory=list)
    """What comes before the subject: "so", "if", "tomorrow", "where"."""
    subject: list[Word] = field(default_factory=list)
    group: list[Word] = field(default_factory=list)
    """The main verb and all that goes with it: "do not really like"."""
    verb: Word | None = None
    rest: list[Word] = field(default_factory=list)
    """What follows the verb. Without a verb, the whole fragment."""
    complement: list[Word] = field(default_factory=list)
    """A following clause without which this one is not whole."""
    moods: set[str] = field(default_factory=set)
    """Modal verbs, the moods of CHAINING_VERBS, and `past`, `perfect` and `progressive`."""
    asked: bool = False
    introduces_speaker: bool = False
    """It opens its sentence, and the next clause has "I" as its subject."""
    stance: Stance = Stance.ASSERTED
    is_presupposed: bool = False
    """It is a past temporal clause in an otherwise asserted sentence: "when I lived in Spain"."""

    @property
    def who(self) -> str:
        return " ".join(get_lowercase_words(self.subject))

    @property
    def lemma(self) -> str:
        return self.verb.verb.lemma if self.verb else ""

    @property
    def negated(self) -> bool:
        return not {"not", "never", "longer"}.isdisjoint(get_lowercase_words(self.group))

    @property
    def words(self) -> list[Word]:
        return [*self.subject, *self.group, *self.rest]

    def has(self, *lowercase_words: str) -> bool:
        return any(word.low in lowercase_words for word in (*self.lead, *self.words))


def skip_adverbs(words: list[Word], index: int) -> int:
    while index < len(words):
        word = words[index]
        if word.low == "no" and get_lowercase_at(words, index + 1) == "longer":
            index += 1
        elif not (
            word.low in ADVERBS or (word.tag == "RB" and word.low not in v.PARTICLES | v.DEICTICS | v.CONJUNCTIONS)
        ):
            break
        index += 1
    return index


def parse_predicate(clause: Clause, words: list[Word]) -> Clause:
    """Fill in the verb group, moods and rest from the words after the subject."""
    index, finite = 0, skip_adverbs(words, 0)
    while (index := skip_adverbs(words, index)) < len(words):
        word = words[index]
        if word.is_name and clause.moods & {"will", "must"} and takes_object(words, index):
            word = replace(word, tag="VB")  # "I will Slack you."
        if not word.is_verb_like:
            break
        if index == finite and not clause.moods and "VBD" in word.verb.forms and "VB" not in word.verb.forms:
            clause.moods.add("past")
        if taken := _consume_auxiliary(clause, words, index):
            index += taken
            continue
        clause.verb = word
        index += 1
        if word.low in v.BE:
            index = skip_adverbs(words, index)
        break
    clause.group, clause.rest = words[:index], words[index:]
    if (
        clause.verb
        and clause.verb.low == "got"
        and "perfect" in clause.moods
        and get_lowercase_at(clause.rest, 0) != "to"
    ):
        clause.moods.remove("perfect")
    return clause


def _consume_auxiliary(clause: Clause, words: list[Word], index: int) -> int:
    """How many words at `index` only help a later verb. Their meaning goes into the clause's moods."""
    word, moods = words[index], clause.moods
    ahead = skip_adverbs(words, index + 1)
    following = words[ahead] if ahead < len(words) else None
    if word.low in v.MODALS or (word.low, get_lowercase_at(words, index + 1)) == ("had", "better"):
        moods.add("must" if get_lowercase_at(words, index + 1) == "better" else word.low.replace("shall", "will"))
        moods -= {"past", "would"} if "must" in moods else {"past"}
        return 1
    if following is None:
        return 0
    for start in LIGHT_VERB_PREFIXES:
        if get_lowercase_words(words[index : index + len(start)]) == start:
            return len(start)
    if _takes_infinitive(words, index) and (word.low not in ("like", "love") or "would" in moods):
        is_lasting_wish = word.low == "wanted" and "always" in get_lowercase_words(words[:index])
        mood = "want" if is_lasting_wish else CHAINING_VERBS[word.low]
        was_going = "past" in moods and word.low in ("going", "about", "planning", "supposed", "hoping")
        moods -= {"progressive", "perfect"} | ({"would"} if mood in ("want", "can") else set())
        moods -= {"past"} if word.low != "managed" else set()
        moods.add("dropped" if was_going and word.low != "supposed" else "missed" if was_going else mood)
        return ahead - index + 1
    inverted = clause.asked and index == 0
    if word.low in v.DO and _is_bare_verb(following) and (ahead > index + 1 or inverted or following.tag != "NN"):
        return 1
    if word.low in v.HAVE and (
        following.low == "got" or (following.can_be("VBN") and following.tag not in ("NN", "JJ"))
    ):
        moods.add("perfect")
        return 1
    if (
        word.low in v.BE
        and following.low in CHAINING_VERBS
        and following.low != "used"
        and _takes_infinitive(words, ahead)
    ):
        return 1
    if word.low in v.BE and following.can_be("VBG") and following.tag != "JJ":
        moods.add("progressive")
        return 1
    if word.low == "keep" and following.low in CHAINING_VERBS and _takes_infinitive(words, ahead):
        return 1
    return 0


def _takes_infinitive(words: list[Word], index: int) -> bool:
    to = skip_adverbs(words, index + 1)
    if words[index].low not in CHAINING_VERBS or get_lowercase_at(words, to) != "to":
        return False
    ahead = skip_adverbs(words, to + 1)
    if ahead >= len(words):
        return False
    going_somewhere = words[index].low == "going" and (
        (words[ahead].low in DESTINATIONS and get_lowercase_at(words, ahead + 1) != "on")
        or not (words[ahead].verb.known or takes_object(words, ahead))
    )
    return _is_bare_verb(words[ahead]) and not going_somewhere


def _is_bare_verb(word: Word) -> bool:
    return word.is_verb_like and "VB" in word.verb.forms and (word.verb.known or word.tag == "NN")


def takes_object(words: list[Word], index: int) -> bool:
    """Whether the next word starts a noun phrase, which shows that this one is a verb."""
    following = words[index + 1 : index + 2]
    starters = v.ARTICLES | v.POSSESSIVES | v.RELATIONS | v.build_word_set("it them him me you some")
    return any(word.low in starters or (word.is_name and word.low not in v.WEEKDAYS) for word in following)
