"""The attributes that facts are compared by, and the English words that express them."""

from functools import cache
from importlib.resources import files


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTIVITY = "do"
"""The attribute of every fact that has no other: a habit, a skill or a description."""
HOME = "live_in"
EMPLOYER = "work_at"
OCCUPATION = "work_as"
POSSESSION = "have"
PREFERENCE = "like"
AVERSION = "dislike"
EMPLOYMENT_STATUS = "employment_status"
RELATIONSHIP_STATUS = "relationship_status"
HOUSING_TENURE = "housing_tenure"
COMMUTE = "commute"
LOCATIONS = frozenset({HOME, "come_from", "born_in"})
SINGLE_VALUED = LOCATIONS | _split_words(
    """work_at work_as study_at born_on named aged married_to partner_of drive phone_number email email_address
    address"""
)
FAVORITE_PREFIX = "favorite_"

ATTRIBUTE_BY_PREDICATE = {
    predicate: attribute
    for attribute, predicates in {
        HOME: "resides_in lives_in reside_in home be_based_in",
        "come_from": "hometown home_town",
        "born_in": "birthplace",
        EMPLOYER: "works_at work_for works_for employer",
        OCCUPATION: "works_as profession occupation job",
        POSSESSION: "has own owns keep",
        PREFERENCE: "likes love loves enjoy enjoys be_into be_fond_of be_keen_on be_passionate_about",
        AVERSION: "dislikes hate hates",
        "speak": "speaks be_fluent_in",
    }.items()
    for predicate in predicates.split()
}
"""Synonyms, including the predicates of Omi's rows."""

STATUSES_BY_ATTRIBUTE = {
    RELATIONSHIP_STATUS: ("single", "engaged", "married", "separated", "divorced", "widowed"),
    "diet": ("vegetarian", "vegan", "pescatarian", "pescetarian", "flexitarian"),
    EMPLOYMENT_STATUS: ("employed", "unemployed", "retired", "freelance", "self-employed"),
    "working_hours": ("part-time", "full-time"),
    HOUSING_TENURE: ("tenant", "homeowner"),
}
"""The statuses of one attribute exclude each other."""
JOBLESS_STATUSES = ("unemployed", "retired")
STATUS_VERBS = _split_words("be is get got become became go went turn turned have work")
TRANSPORT_MODES = {
    **dict.fromkeys(("cycle", "bike", "bicycle"), "bicycle"),
    **dict.fromkeys(("drive", "car"), "car"),
    **dict.fromkeys(("walk", "foot"), "foot"),
    **{mode: mode for mode in ("bus", "train", "tram", "metro", "subway", "tube", "ferry", "scooter")},
}

LIGHT_WORDS = _split_words(
    """be is have play player do go goes practise practice instrument sport hobby pastime main keen avid big huge"""
)
"""They add nothing to the name of an activity: "plays chess", "is a keen chess player", "chess is their hobby"."""
PREFERENCE_NOUNS = _split_words("fan lover enthusiast")
CONDITION_ADJECTIVES = {
    "allergy": "allergic",
    "asthma": "asthmatic",
    "diabetes": "diabetic",
    "dyslexia": "dyslexic",
    "epilepsy": "epileptic",
    "intolerance": "intolerant",
}
"""A condition is stated by its noun or its adjective: "has a peanut allergy", "is allergic to peanuts"."""
NOUN_SYNONYMS = {
    **CONDITION_ADJECTIVES,
    **dict.fromkeys(("children", "kid", "kids"), "child"),
    **dict.fromkeys(("grandchildren", "grandkid", "grandkids"), "grandchild"),
    **dict.fromkeys(("bike", "bikes"), "bicycle"),
    **dict.fromkeys(("flautist", "flutist"), "flute"),
    **dict.fromkeys(("movie", "movies"), "film"),
    "renter": "tenant",
    "math": "maths",
    "mathematics": "maths",
}
NEUTRAL_WORDS = (
    LIGHT_WORDS
    | PREFERENCE_NOUNS
    | _split_words(
        """user not no never don doesn isn aren hasn haven cannot longer anymore more used stop quit give gave given up
    start now nowadays days currently still really very quite absolutely actually just only usually always also too
    well like love enjoy adore fond passionate hate dislike detest loathe stand own keep got work job profession
    occupation living become became lot much fluent moment"""
    )
)
"""They express polarity, emphasis or the attribute, so they are no detail of a fact."""
UNIQUE_RELATIONS = _split_words(
    "wife husband spouse partner girlfriend boyfriend manager boss landlord mother mom mum father dad"
)
SEARCH_SYNONYMS = {
    HOME: "moved resides based",
    EMPLOYER: "joined job employed unemployed",
    "aged": "years old",
    COMMUTE: "work",
    EMPLOYMENT_STATUS: "works job",
}
_INFORMAL_COUNTRY_NAMES = (
    *("uk", "united kingdom", "england", "scotland", "wales", "us", "usa", "america", "holland"),
    *("south korea", "czechia", "europe"),
)


def is_single_valued(attribute: str) -> bool:
    """Whether a subject has one value of `attribute` at a time."""
    is_status = attribute in STATUSES_BY_ATTRIBUTE or attribute == COMMUTE
    return is_status or attribute in SINGLE_VALUED or attribute.startswith(FAVORITE_PREFIX)


def is_country(name: str) -> bool:
    return name.casefold() in _load_country_names()


@cache
def _load_country_names() -> frozenset[str]:
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text("utf-8")
    names = (line.split("\t")[1].partition(" (")[0] for line in table.splitlines() if not line.startswith("#"))
    return frozenset([*map(str.casefold, names), *_INFORMAL_COUNTRY_NAMES])
