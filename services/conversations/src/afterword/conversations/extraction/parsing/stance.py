"""Tells what a speaker claims from what they suppose, doubt or quote."""

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance
from afterword.conversations.extraction.parsing.words import get_lowercase_at, get_lowercase_words

SPEECH_VERBS = v.build_word_set(
    "say tell claim write ask insist shout reply text read mention promise swear announce explain argue"
)
BELIEF_VERBS = v.build_word_set("think guess suppose believe reckon hope expect assume feel figure bet hear suspect")
SUPPOSITION_VERBS = v.build_word_set("wish imagine pretend dream doubt wonder picture deny lie joke")
CLAUSE_TAKING_VERBS = (
    SPEECH_VERBS - v.build_word_set("write text read")
    | BELIEF_VERBS
    | SUPPOSITION_VERBS
    | v.build_word_set("know realize realise mean")
)
POLITE_CONDITION_ENDINGS = v.build_word_set(
    "like want prefer help helps ok okay fine alright work works mind suits good"
)
"""A condition that ends in one of these is only politeness: "if you like", "if that helps"."""
MESSAGE_NOUNS = v.build_word_set("message words reply answer response note email text line quote excuse")
TOPIC_SHIFTS = v.build_word_set("but anyway so btw okay")
MAX_FRAME_LENGTH = 4


def assign_stances(clauses: list[Clause]) -> None:
    """Set the stance of each clause of one sentence."""
    frame = Stance.ASSERTED
    for index, clause in enumerate(clauses):
        lead = set(get_lowercase_words(clause.lead))
        continues = index > 0 and ("and" in lead or clause.subject is clauses[index - 1].subject)
        # Quoted speech runs on until the speaker turns to something else; a supposition only through "and".
        if not lead.isdisjoint(TOPIC_SHIFTS) or (frame is not Stance.REPORTED and not continues):
            frame = Stance.ASSERTED
        if index and frame is not Stance.REPORTED:
            frame = _find_embedding_stance(clauses[index - 1], clause) or frame
        clause.stance = frame
        if (clause.words and clause.words[0].quoted) or clause.has("supposedly"):
            clause.stance = frame = Stance.REPORTED
        elif "past" in clause.moods and not {"almost", "nearly"}.isdisjoint(get_lowercase_words(clause.group)):
            clause.stance = Stance.UNREAL
        elif not lead.isdisjoint(v.CONDITIONS | v.TEMPORAL_CONJUNCTIONS | v.QUESTION_WORDS | {"or", "otherwise"}):
            clause.stance = frame if clause.asked else Stance.UNREAL
            is_past_time = clause.moods == {"past"} and get_lowercase_words(clause.lead[-1:]) in (["when"], ["while"])
            clause.is_presupposed = is_past_time and frame is Stance.ASSERTED and lead.isdisjoint(v.CONDITIONS)
        elif frame is Stance.ASSERTED and (clause.has(*v.HEDGES) or _is_afterthought(clauses[index + 1 : index + 3])):
            clause.stance = Stance.HEDGED
    for index, clause in enumerate(clauses):
        if not v.CONDITIONS.isdisjoint(get_lowercase_words(clause.lead)) and not _is_courtesy(clause):
            _apply_condition(clauses, index)


def _find_embedding_stance(outer: Clause, inner: Clause) -> Stance | None:
    """The stance that `outer` puts on the clause that it introduces, if it introduces it.

    It goes by the last words of `outer`, so that it holds even where the rest could not be parsed.
    """
    said, own = get_lowercase_words(outer.said), outer.who == "i"
    if outer.lemma == "be" and not outer.rest and not MESSAGE_NOUNS.isdisjoint(said) and said[0] != "my":
        return Stance.REPORTED
    if (said[-1] == "like" and not v.BE.isdisjoint(said[-3:])) or (outer.lemma == "go" and not outer.rest and not own):
        return Stance.REPORTED
    if "and" in get_lowercase_words(inner.lead) or inner.subject is outer.subject:
        return None
    if outer.negated and not {"sure", "true", "certain", "like"}.isdisjoint(said[-2:]):
        return Stance.UNREAL
    verb = _find_reporting_verb(outer)
    if verb in SUPPOSITION_VERBS or (
        verb in ("say", "assume", "suppose") and not outer.subject and outer.lemma in (verb, "let")
    ):
        return Stance.UNREAL
    if verb in SPEECH_VERBS and own and verb == outer.lemma and not outer.negated:
        # "I told her I would send it" is still a promise.
        inner.moods = {"will" if mood == "would" else mood for mood in inner.moods}
        return None
    if verb in SPEECH_VERBS:
        return Stance.REPORTED
    if verb in BELIEF_VERBS:
        held = own and verb == outer.lemma and not (outer.negated or outer.asked or "past" in outer.moods)
        return Stance.HEDGED if held else Stance.UNREAL
    return None


def _find_reporting_verb(outer: Clause) -> str | None:
    """A verb of saying or thinking with nothing after it but who was told: "said", "told my sister that"."""
    words = outer.said[-MAX_FRAME_LENGTH - 1 :]
    for index, word in reversed(list(enumerate(words))):
        lemma, after = word.verb.lemma, get_lowercase_words(words[index + 1 :])
        is_noun = get_lowercase_at(words, index - 1) in v.DETERMINERS - v.DEICTICS and word is not outer.verb
        if lemma not in SPEECH_VERBS | BELIEF_VERBS | SUPPOSITION_VERBS or is_noun or not word.is_verb_like:
            continue
        promised = outer.who == "i" and word is not outer.verb and bool(outer.moods)  # "I will call and say ..."
        addressed = lemma in SPEECH_VERBS and (
            lemma in ("tell", "ask", "promise") or after[:1] in (["to"], ["me"], ["us"])
        )
        if (after in ([], ["that"], ["like"]) or addressed) and not promised:
            return lemma
    return None


def _is_afterthought(following: list[Clause]) -> bool:
    """Whether the sentence ends with a bare "I think" or "I guess"."""
    return (
        len(following) == 1 and following[0].who == "i" and following[0].lemma in BELIEF_VERBS and not following[0].rest
    )


def _is_courtesy(condition: Clause) -> bool:
    return condition.who in ("you", "that", "it") and not POLITE_CONDITION_ENDINGS.isdisjoint(
        get_lowercase_words(condition.words[-3:])
    )


def _apply_condition(clauses: list[Clause], condition: int) -> None:
    """A condition governs the clause that it follows directly, or else the ones that it introduces."""
    trailing = condition > 0 and clauses[condition].lead[0].low in v.CONDITIONS | {"only"}
    following = clauses[condition + 1 : condition + 1 + MAX_FRAME_LENGTH]
    if trailing:
        before = clauses[condition - 1]
        # "I will check if it is open" asks a question; it sets no condition.
        if before.lemma in ("check", "ask", "see", "find", "confirm") or "whether" in get_lowercase_words(
            clauses[condition].lead
        ):
            return
        consequence_follows = bool(following) and not following[0].moods.isdisjoint({"will", "would"})
        if before.moods or not consequence_follows:
            before.stance = Stance.UNREAL
        if not consequence_follows:
            return
    for index, clause in enumerate(following):
        if (
            index
            and "and" not in get_lowercase_words(clause.lead)
            and clause.subject is not following[index - 1].subject
        ):
            break
        clause.stance = Stance.UNREAL
