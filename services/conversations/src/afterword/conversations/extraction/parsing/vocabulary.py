"""The closed classes of English: the small, fixed sets of words that grammar is made of."""


def build_word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


SUBJECT_PRONOUNS = build_word_set("i we he she they")
DEICTICS = build_word_set("it that this these those them there here")
"""Words that mean nothing once the conversation is over."""
SECOND_PERSON = build_word_set("you your yours yourself")
PRONOUNS = SUBJECT_PRONOUNS | DEICTICS | build_word_set("you me us him her")
POSSESSIVES = build_word_set("my our your his her their its")
ARTICLES = build_word_set("a an the")
DETERMINERS = ARTICLES | POSSESSIVES | build_word_set("some any this that these those every each another no both")
PREPOSITIONS = build_word_set(
    "about across after against along around as at before behind between by during for from in inside into near of "
    "on onto outside over per since through till to toward towards under until via with within without"
)
PARTICLES = build_word_set("up down out off back away over")
MODALS = build_word_set("will shall would can could may might must should")
BE = build_word_set("be am is are was were been being")
HAVE = build_word_set("have has had having")
DO = build_word_set("do does did")
AUXILIARIES = MODALS | DO | build_word_set("am is are was were have has had")
NEGATIONS = build_word_set("not never")
QUESTION_WORDS = build_word_set("what where when who which why how whose")
CONDITIONS = build_word_set("if unless whether suppose supposing assuming provided imagine")
TEMPORAL_CONJUNCTIONS = build_word_set("when whenever once while before after until till")
CLAUSE_BREAKS = (
    build_word_set("but because cause cos although though whereas which who anyway anyways otherwise") | CONDITIONS
)
"""Whatever follows one of these is no longer part of the clause before."""
CONJUNCTIONS = CLAUSE_BREAKS | TEMPORAL_CONJUNCTIONS | QUESTION_WORDS | build_word_set("and or so then plus since as")

HESITATIONS = build_word_set("um umm uh uhh uhm er erm ah eh hm hmm mm mmm gosh geez")
YES = build_word_set("yes yeah yep yup yea sure ok okay alright absolutely definitely certainly mhm uh-huh aye gladly")
NO = build_word_set("no nope nah")
EXCLAMATIONS = build_word_set("oh ooh hey hi hello wow thanks sorry bye goodbye cheers haha lol btw") | (
    YES - build_word_set("sure absolutely definitely certainly") | NO - {"no"}
)
EMPHASIS = build_word_set(
    "actually basically literally honestly really just totally absolutely definitely certainly obviously "
    "personally seriously frankly quickly also already finally"
)
"""Adverbs that can go without changing what is claimed."""
HEDGES = build_word_set("maybe perhaps probably possibly hopefully someday sometime eventually kinda sorta")
DISCOURSE_MARKERS = (
    EXCLAMATIONS
    | EMPHASIS
    | YES
    | NO
    | build_word_set("well right please too great cool fine good perfect look listen")
)

NUMBERS = {
    word: value
    for start, step, listed in (
        (1, 1, "one two three four five six seven eight nine ten eleven twelve"),
        (13, 1, "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"),
        (20, 10, "twenty thirty forty fifty sixty seventy eighty ninety"),
    )
    for value, word in zip(range(start, 100, step), listed.split(), strict=False)
}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

FEMALE_RELATIONS = build_word_set(
    "wife girlfriend fiancee fiancée mother mom mum daughter sister aunt niece grandmother grandma granny gran nan "
    "granddaughter stepdaughter stepmother mother-in-law sister-in-law landlady"
)
MALE_RELATIONS = build_word_set(
    "husband boyfriend father dad son brother uncle nephew grandfather grandpa grandad grandson stepson stepfather "
    "father-in-law brother-in-law"
)
RELATIONS = (
    FEMALE_RELATIONS
    | MALE_RELATIONS
    | build_word_set(
        "spouse partner fiance fiancé ex parent kid child baby twin eldest oldest youngest sibling cousin grandparent "
        "grandchild grandkid family friend neighbor neighbour roommate flatmate housemate colleague coworker boss "
        "manager landlord doctor dentist therapist teacher accountant dog cat puppy kitten"
    )
)
"""Those whom a fact can be about, when they are "my ..."."""
