"""Compares two memories: whether they state the same fact, and whether the newer one makes the older one untrue."""

from dataclasses import replace

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.clock import to_datetime
from afterword.memory.domain import assertions, attributes
from afterword.memory.domain.claims import Claim, build_claim
from afterword.memory.domain.topics import compute_topic

_JOB_ATTRIBUTES = (attributes.EMPLOYER, attributes.OCCUPATION)


def is_restatement(newer_item: Item, older_item: Item) -> bool:
    """Whether `newer_item` says nothing that `older_item` does not, in whatever words."""
    if not (newer_item.assertion.predicate and older_item.assertion.predicate):
        return False
    newer = _express_aversion_as_negation(build_claim(newer_item))
    older = _express_aversion_as_negation(build_claim(older_item))
    has_same_frame = (newer.subject, newer.is_negated, newer.is_present) == (
        older.subject,
        older.is_negated,
        older.is_present,
    )
    if older_item.assertion.partial or not has_same_frame or not _has_same_value(newer, older):
        return False
    if attributes.is_single_valued(newer.attribute) and newer.attribute == older.attribute and newer.is_present:
        return assertions.extract_qualifier_terms(newer_item.assertion) <= assertions.extract_qualifier_terms(
            older_item.assertion
        )
    is_another_event = newer.is_addition and newer.attribute == attributes.POSSESSION and newer.is_change
    has_same_year = newer.quantities.year in (None, older.quantities.year)
    return _adds_no_detail(newer, older) and has_same_year and not (is_another_event and older.quantities.counts)


def can_supersede(newer_item: Item, older_item: Item) -> bool:
    """Whether `newer_item` implies that `older_item` is no longer true. An ambiguous pair gives False."""
    if not (newer_item.assertion.predicate and older_item.assertion.predicate) or older_item.assertion.partial:
        return False
    newer = build_claim(newer_item)
    older = build_claim(older_item)
    if newer.subject != older.subject or not older.is_present or not _is_about_present(newer, older_item):
        return False
    if not newer.is_change and _is_ambiguous(newer_item, older_item):
        return False
    if compute_topic(newer) != compute_topic(older):
        is_abandoned = bool(newer.abandoned_roots) and newer.abandoned_roots == older.activity_roots
        return (
            (is_abandoned and not older.is_negated)
            or _has_exclusive_status(newer, older)
            or _has_opposite_polarity(newer, older)
        )
    if newer.attribute != older.attribute or newer.is_negated != older.is_negated:
        return _has_opposite_polarity(newer, older)
    if newer.is_negated or newer.is_addition:
        return False
    if attributes.is_single_valued(newer.attribute):
        return _has_exclusive_value(newer, older) and _is_stated_as_only_value(newer, newer_item)
    return _has_exclusive_quantity(newer, older)


def can_model_supersede(newer_item: Item, older_item: Item) -> bool:
    """The limits on a language model's replacement: `newer_item` is about the present, and a home needs a place."""
    if not (newer_item.assertion.predicate and older_item.assertion.predicate):
        return True
    newer = build_claim(newer_item)
    older = build_claim(older_item)
    is_home_and_other = older.attribute == attributes.HOME and not (newer.is_negated or _is_location(newer, older))
    return _is_about_present(newer, older_item) and not is_home_and_other


def _express_aversion_as_negation(claim: Claim) -> Claim:
    """Give "hates olives" the claim of "does not like olives"."""
    is_aversion = claim.attribute == attributes.AVERSION and not claim.is_negated
    return replace(claim, attribute=attributes.PREFERENCE, is_negated=True) if is_aversion else claim


def _has_same_value(newer: Claim, older: Claim) -> bool:
    if newer.activity_roots and older.activity_roots:
        return newer.activity_roots == older.activity_roots
    return newer.attribute == older.attribute != attributes.ACTIVITY and newer.terms == older.terms


def _adds_no_detail(newer: Claim, older: Claim) -> bool:
    quantity_pairs = zip(newer.quantities.parts, older.quantities.parts, strict=True)
    return newer.details <= older.details and all(newer_part <= older_part for newer_part, older_part in quantity_pairs)


def _is_about_present(newer: Claim, older_item: Item) -> bool:
    """An event that is dated more than a year before `older_item` was said is history."""
    year = newer.quantities.year
    is_history = newer.is_change and year is not None and year < to_datetime(older_item.asserted_at).year - 1
    return newer.is_present and not is_history


def _is_ambiguous(newer_item: Item, older_item: Item) -> bool:
    """Qualifiers may narrow a fact ("no coffee after five"), and a common noun ("cousin") may name two people."""
    newer = newer_item.assertion
    has_other_qualifiers = assertions.extract_qualifier_terms(newer) != assertions.extract_qualifier_terms(
        older_item.assertion
    )
    is_unique_subject = newer.subject == assertions.OWNER_SUBJECT or newer.subject in attributes.UNIQUE_RELATIONS
    return has_other_qualifiers or (newer.subject.islower() and not is_unique_subject)


def _has_opposite_polarity(newer: Claim, older: Claim) -> bool:
    """Whether `newer` denies all of `older`, or affirms what `older` denied."""
    if {newer.attribute, older.attribute} == {attributes.PREFERENCE, attributes.AVERSION}:
        is_opposite = newer.terms == older.terms and not (newer.is_negated or older.is_negated)
    else:
        denies_every_value = newer.is_negated and newer.is_change and not newer.terms and not newer.activity_roots
        is_same_value = _has_same_value(newer, older) or (denies_every_value and newer.attribute == older.attribute)
        is_opposite = newer.is_negated != older.is_negated and is_same_value
    if not is_opposite or attributes.is_single_valued(newer.attribute):
        return is_opposite
    # "Does not drink coffee at night" is compatible with "drinks coffee", whichever of them is newer.
    if older.is_negated:
        return _adds_no_detail(older, newer) or (older.is_change and not any(older.quantities.parts))
    return _adds_no_detail(newer, older) or (newer.is_change and not any(newer.quantities.parts))


def _has_exclusive_status(newer: Claim, older: Claim) -> bool:
    """Compare a status with a job or a spouse, each of which implies a status of its own."""
    if newer.is_negated or older.is_negated:
        return (newer.is_change and newer.terms == {"married"}) and older.attribute == "married_to"
    attribute_pair = {newer.attribute, older.attribute}
    if attribute_pair == {attributes.RELATIONSHIP_STATUS, "married_to"}:
        return {"married"} not in (newer.terms, older.terms)
    if newer.attribute == attributes.EMPLOYMENT_STATUS and older.attribute in _JOB_ATTRIBUTES:
        return not newer.terms.isdisjoint(attributes.JOBLESS_STATUSES)
    is_new_job = newer.attribute == attributes.EMPLOYER or (newer.attribute in _JOB_ATTRIBUTES and newer.is_change)
    return is_new_job and older.attribute == attributes.EMPLOYMENT_STATUS and older.terms == {"unemployed"}


def _has_exclusive_value(newer: Claim, older: Claim) -> bool:
    """Two values exclude each other only if they have the same type: Ghent and Turin, but not Ghent and a flat."""
    if newer.terms <= older.terms or older.terms <= newer.terms:
        return False
    if newer.attribute not in attributes.LOCATIONS:
        value_types = {newer.value.entity_type, older.value.entity_type} - {""}
        return len(value_types) <= 1 or newer.attribute.startswith(attributes.FAVORITE_PREFIX)
    if not _is_location(newer, older) or newer.value.value.islower() != older.value.value.islower():
        return False
    is_newer_country = attributes.is_country(newer.value.value)
    return is_newer_country == attributes.is_country(older.value.value) or (newer.is_change and is_newer_country)


def _is_location(newer: Claim, older: Claim) -> bool:
    """A value with no type, as in Omi's rows, is trusted only against another value with none."""
    is_untyped_pair = not (newer.value.entity_type or older.value.entity_type)
    return newer.attribute in attributes.LOCATIONS and (newer.value.entity_type == "place" or is_untyped_pair)


def _is_stated_as_only_value(newer: Claim, newer_item: Item) -> bool:
    """ "Works at the market on Saturdays" and "is a cellist" may each be one of several."""
    if newer.is_change:
        return True
    is_bare_occupation = newer.attribute == attributes.OCCUPATION and not any(
        word in newer_item.memory.content.casefold() for word in ("work", "job")
    )
    return not (newer.quantities.schedule or is_bare_occupation)


def _has_exclusive_quantity(newer: Claim, older: Claim) -> bool:
    """A count, a rate or a clock time replaces another of its kind. A stated change replaces any quantity."""
    if newer.attribute == attributes.POSSESSION and newer.quantities.counts and not older.quantities.counts:
        return newer.details == older.details  # "Has two cats" replaces "has a cat".
    if newer.is_change:
        is_quantified = any(newer.quantities.parts) and any(older.quantities.parts)
        return is_quantified and newer.details <= older.details and not _adds_no_detail(newer, older)
    newer_quantities = newer.quantities
    older_quantities = older.quantities
    has_same_scope = (newer.details, newer_quantities.schedule, newer_quantities.identifiers) == (
        older.details,
        older_quantities.schedule,
        older_quantities.identifiers,
    )
    quantity_pairs = zip(newer_quantities.exclusive_parts, older_quantities.exclusive_parts, strict=True)
    return has_same_scope and any(newer_part and older_part - newer_part for newer_part, older_part in quantity_pairs)
