"""Finds where clauses begin from their subjects and verbs, so it needs no punctuation."""

from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import skip_adverbs
from afterword.conversations.extraction.parsing.stance import CLAUSE_TAKING_VERBS
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at, get_lowercase_words

MAX_SUBJECT_WORDS = 8
MAX_LEAD_WORDS = 12
MAX_CLAUSE_WORDS = 60
OPENERS = (
    v.CONJUNCTIONS
    | v.DISCOURSE_MARKERS
    | v.HEDGES
    | v.build_word_set("now still first usually sometimes unfortunately luckily recently")
)
AMBIGUOUS_OPENERS = v.build_word_set("good great fine cool perfect right sure look listen first")
"""Openers that can as well be the last word of the clause before."""
PARTITIVES = (["both", "my"], ["both", "of", "my"], ["all", "my"], ["one", "of", "my"])
COMMANDS = (["let", "us"], ["let", "me"], ["remind", "me"], ["do", "not", "forget"], ["do", "not", "let"])


def skip_lead(words: list[Word], start: int) -> int:
    """Skip the openers, forms of address and times that come before a clause."""
    index = start
    while index < min(len(words), start + MAX_LEAD_WORDS):
        word = words[index]
        if word.low in v.QUESTION_WORDS:
            verb = next((offset for offset in range(index + 1, index + 5) if is_inversion(words, offset, True)), None)
            return verb or index + 1
        if (word.low in OPENERS and not (word.low in ("look", "listen") and not _starts_clause(words, index + 1))) or (
            word.is_name and get_lowercase_at(words, index + 1) != "and" and _follows_vocative(words, index + 1)
        ):
            index += 1
        elif share := next(
            (entry for entry in PARTITIVES if get_lowercase_words(words[index : index + len(entry)]) == entry), None
        ):
            return index + len(share) - 1
        elif (length := times.length_at(words, index)) and _starts_clause(words, index + length):
            index += length
        else:
            break
    return index


def _follows_vocative(words: list[Word], index: int) -> bool:
    return get_lowercase_at(words, index) in v.SUBJECT_PRONOUNS | {"please"} or (
        index < len(words) and (words[index].pause or is_inversion(words, index)) and _starts_clause(words, index)
    )


def find_next_clause(words: list[Word], core: int) -> int:
    first = core + (2 if is_inversion(words, core, True) else 1)
    first = max(first, find_subject_end(words, core, opening=True) or 0)
    for index in range(first, min(len(words), core + MAX_CLAUSE_WORDS)):
        word, before = words[index], words[index - 1]
        if word.low == "i" and get_lowercase_words(words[index - 2 : index]) == ["make", "sure"]:
            continue
        if word.low in v.CLAUSE_BREAKS or (word.low in v.EXCLAMATIONS and before.low not in v.BE):
            return index
        if word.low == "so" and (
            word.pause or not get_lowercase_at(words, index + 1) or words[index + 1].tag[:2] not in "JJRB"
        ):
            return index
        if _starts_clause(words, index, opening=word.pause or before.low in v.CONJUNCTIONS | v.EXCLAMATIONS):
            return index
    return min(len(words), core + MAX_CLAUSE_WORDS)


def find_lead_start(words: list[Word], core: int, following: int) -> int:
    """Where the clause at `core` ends: before the words that lead into the next."""
    if following == len(words):
        return following
    end = following
    for index in range(max(core + 1, following - 6), following):
        word = words[index]
        if word.low in v.QUESTION_WORDS and is_inversion(words, following, True):
            end = min(end, index)
        timed = index + times.length_at(words, index) == following
        if (
            timed
            and words[following].low not in v.CLAUSE_BREAKS
            and words[index - 1].low in v.CONJUNCTIONS | v.EXCLAMATIONS
        ):
            end = min(end, index)
    while end > core + 1 and words[end - 1].low in OPENERS and not words[end - 1].is_name:
        if words[end - 1].low in AMBIGUOUS_OPENERS and not words[end - 1].pause:
            break
        end -= 1
    return end


def _starts_clause(words: list[Word], index: int, opening: bool = True) -> bool:
    if index >= len(words):
        return False
    word = words[index]
    if word.low in v.SUBJECT_PRONOUNS or is_inversion(words, index):
        return True
    if any(get_lowercase_words(words[index : index + len(command)]) == command for command in COMMANDS):
        return get_lowercase_at(words, index - 1) not in v.MODALS | {"to", "you", "not"}
    if word.low == "please":
        return any(following.can_be("VB") for following in words[index + 1 : index + 2])
    if not opening and word.low not in v.PRONOUNS and _is_object_position(words, index):
        return False
    return find_subject_end(words, index, opening) is not None


def _is_object_position(words: list[Word], index: int) -> bool:
    before = words[index - 1]
    if before.verb.lemma in CLAUSE_TAKING_VERBS:
        return False
    governing = before.can_be("VB", "VBZ", "VBD") and get_lowercase_at(words, index - 2) in v.AUXILIARIES | {
        "i",
        "to",
    }
    within_phrase = words[index].is_name and (before.is_name or before.low in v.RELATIONS or before.tag == "JJ")
    return governing or within_phrase or before.low in v.PREPOSITIONS - v.CONJUNCTIONS | v.DETERMINERS - v.DEICTICS


def is_inversion(words: list[Word], index: int, opening: bool = False) -> bool:
    """An auxiliary before its subject, as in a question: "can you", "where is your"."""
    if get_lowercase_at(words, index) not in v.AUXILIARIES or get_lowercase_at(
        words, index - 1
    ) in v.SUBJECT_PRONOUNS | {"to"}:
        return False
    subject = get_lowercase_at(words, index + 1 + (get_lowercase_at(words, index + 1) == "not"))
    if subject in ("you", "someone", "anyone", "somebody", "anybody"):
        return get_lowercase_at(words, index - 1) not in v.MODALS
    if words[index].low in v.DO | v.HAVE and subject in v.DEICTICS | v.POSSESSIVES | {"the"}:
        return opening and words[index].low in ("does", "did", "has")
    if subject in v.SUBJECT_PRONOUNS:
        return opening or words[index].pause or (words[index].low in v.MODALS and words[index].low != "will")
    return opening and subject in v.DEICTICS | v.POSSESSIVES | {"the"}


def find_subject_end(words: list[Word], start: int, opening: bool) -> int | None:
    """Where the verb group begins, if a subject begins at `start`."""
    if start >= len(words):
        return None
    first = words[start]
    if first.low in v.SUBJECT_PRONOUNS:
        return start + 1
    if first.low in v.DEICTICS | {"you"}:
        verb = skip_adverbs(words, start + 1)
        if verb < len(words) and _is_finite(words, verb, first, opening):
            return start + 1
        if first.low not in v.DETERMINERS:
            return None
    named = first.is_name or first.low in v.RELATIONS | {"user"}
    bare = opening and first.tag in ("NN", "NNS") and first.is_content and not first.can_be("VB", "VBZ")
    if not (named or bare or first.low in v.POSSESSIVES | {"the", "me"} or (opening and first.low in v.DETERMINERS)):
        return None
    for index in range(start + 1, min(len(words), start + MAX_SUBJECT_WORDS)):
        word, head = words[index], words[index - 1]
        if word.low == "i" and head.low == "and":
            together = lexicon.singularize(words[index - 2].low) in v.RELATIONS or words[index - 2].is_name
            listed = first.low not in ("my", "our", "me") and get_lowercase_at(words, start - 1) == "and"
            return index + 1 if together and _is_clause_initial(words, start) and not listed else None
        verb = skip_adverbs(words, index)
        if head.is_content and verb < len(words) and _is_finite(words, verb, head, opening):
            return index
        linked = word.low in v.PREPOSITIONS - v.CONJUNCTIONS | {"and"} or (
            word.low in v.DETERMINERS and not head.is_content
        )
        joining = (
            opening
            and linked
            and (word.low in ("and", "of") or first.low in ("my", "our", "the") or not head.is_content)
        )
        if not (word.is_content or joining or word.low == "'s") or (word.pause and not (word.is_name and opening)):
            return None
    return None


def _is_clause_initial(words: list[Word], index: int) -> bool:
    return index == 0 or words[index].pause or words[index - 1].low in OPENERS


def _is_finite(words: list[Word], index: int, head: Word, opening: bool) -> bool:
    """Whether the word at `index` is a verb whose subject ends in `head`."""
    word, after = words[index], get_lowercase_at(words, index + 1)
    if word.low in v.AUXILIARIES:
        return not word.is_name and after != "you"
    if after in v.AUXILIARIES or (word.low in ("called", "named") and not opening):
        return False
    noun = lexicon.singularize(head.low)
    person = head.is_name or noun in v.RELATIONS or head.low == "user"
    if head.low == "you" or (head.tag == "NNS" and noun != head.low):
        one_of = (
            word.can_be("VBZ") and person and get_lowercase_words(words[max(0, index - 4) : index])[:2] == ["one", "of"]
        )
        return one_of or (
            opening and word.can_be("VB", "VBD") and (person or head.low == "you" or word.tag.startswith("VB"))
        )
    if word.can_be("VBZ"):
        return word.tag == "VBZ" or (bool(after) and (person or (opening and after in v.PREPOSITIONS | v.ARTICLES)))
    return word.can_be("VBD") and (word.tag == "VBD" or (word.tag == "VBN" and (person or opening)))
