"""The built-in routing rules, and how they combine with a model's decision."""

from datetime import timedelta

import pytest

from afterword.memory.domain import consolidation, lifecycle, policy
from afterword.memory.domain.consolidation import Decision, Outcome, Route
from services.memory.tests.factories import BASE_TIME, CIPHER, build_captured_item, build_submitted_item

AFTER_EXPIRY = BASE_TIME + timedelta(hours=49)


@pytest.mark.parametrize(
    ("fact_fields", "route_before_expiry", "route_after_expiry"),
    [
        ({"confidence": 0.75}, Route.PROMOTE, Route.PROMOTE),
        ({"confidence": 0.5}, Route.KEEP, Route.PROMOTE),
        ({"confidence": 0.25}, Route.KEEP, Route.ARCHIVE),
        ({"unresolved": True}, Route.KEEP, Route.ARCHIVE),
        ({"sensitivity_labels": ["health"]}, Route.KEEP, Route.KEEP),
    ],
)
def test_the_route_of_a_captured_fact(fact_fields, route_before_expiry, route_after_expiry):
    item = build_captured_item("tea", **fact_fields)
    assert consolidation.decide_route(item, [], BASE_TIME) == Decision(route_before_expiry)
    assert consolidation.decide_route(item, [], AFTER_EXPIRY) == Decision(route_after_expiry)


def test_the_newer_fact_supersedes_the_older_whichever_is_routed():
    older = build_captured_item("Ghent", "live_in")
    newer = build_captured_item("Turin", "live_in", day=1)
    assert consolidation.decide_route(newer, [older], BASE_TIME) == Decision(Route.PROMOTE, ("Ghent",))
    assert consolidation.decide_route(older, [newer], BASE_TIME) == Decision(Route.KEEP, superseded_by="Turin")


def test_a_low_confidence_conflict_is_routed_to_review():
    older = build_captured_item("Ghent", "live_in")
    newer = build_captured_item("Turin", "live_in", day=1, confidence=0.55)
    assert consolidation.decide_route(newer, [older], BASE_TIME) == Decision(Route.REVIEW, ("Ghent",))


def test_a_promotion_supersedes_its_conflicts_and_lists_them_in_the_receipt():
    older = build_captured_item("Ghent", "live_in")
    newer = build_captured_item("Turin", "live_in", day=1)
    decision = Decision(Route.PROMOTE, ("Ghent",))
    assert consolidation.apply_decision(newer, decision, {"Ghent": older}, CIPHER, BASE_TIME) is Outcome.PROMOTED
    assert lifecycle.is_long_term(newer)
    assert newer.admission.superseded_ids == ["Ghent"]
    assert not policy.is_current(older)


def test_an_unparsed_submission_is_promoted_as_a_note_after_expiry():
    item = build_submitted_item("Xyzzy plugh")
    consolidation.apply_decision(item, consolidation.decide_route(item, [], AFTER_EXPIRY), {}, CIPHER, AFTER_EXPIRY)
    assert lifecycle.is_long_term(item)
    assert item.assertion.predicate == "noted"


def test_a_model_decision_applies_unless_its_target_changed_or_a_newer_fact_exists():
    items = {"Ghent": build_captured_item("Ghent", "live_in")}
    turin = build_captured_item("Turin", "live_in", day=1)
    model_decision = Decision(Route.PROMOTE, ("Ghent",))
    kept = Decision(Route.KEEP)
    superseded = Decision(Route.KEEP, superseded_by="Oslo")
    assert consolidation.reconcile_decisions(turin, kept, model_decision, items) == model_decision
    assert consolidation.reconcile_decisions(turin, kept, model_decision, {}) == kept
    assert consolidation.reconcile_decisions(turin, superseded, model_decision, items) == superseded


def test_a_model_cannot_replace_a_home_with_what_is_not_a_place():
    items = {"Ghent": build_captured_item("Ghent", "live_in")}
    team = build_captured_item("Osprey", "move_to", day=1)
    decision = consolidation.reconcile_decisions(team, Decision(Route.KEEP), Decision(Route.PROMOTE, ("Ghent",)), items)
    assert decision == Decision(Route.PROMOTE)


def test_neither_a_model_nor_the_rules_let_a_captured_fact_supersede_a_confirmed_one():
    ghent = build_captured_item("Ghent", "live_in")
    ghent.memory.user_review = True
    turin = build_captured_item("Turin", "live_in", day=1)
    review = Decision(Route.REVIEW, ("Ghent",))
    items = {"Ghent": ghent}
    assert consolidation.decide_route(turin, [ghent], AFTER_EXPIRY) == review
    assert not consolidation.decide_route(ghent, [turin], AFTER_EXPIRY).superseded_by
    assert consolidation.reconcile_decisions(turin, review, Decision(Route.PROMOTE), items) == review
    replacement = Decision(Route.PROMOTE, ("Ghent",))
    assert consolidation.reconcile_decisions(turin, Decision(Route.KEEP), replacement, items) == review
