"""The stored identity of an assertion, and when one is complete."""

from afterword.api.memory.v1.item_pb2 import Assertion
from afterword.memory.domain import assertions


def build_assertion(predicate, value, subject="user", **flags):
    return Assertion(subject=subject, predicate=predicate, arguments=[{"slot": "object", "value": value}], **flags)


GHENT = build_assertion("live_in", "Ghent")


def test_identity_ignores_case_and_legacy_predicates_but_not_negation():
    identity = assertions.compute_identity(GHENT)
    assert assertions.compute_identity(build_assertion("resides_in", "ghent", "User")) == identity
    assert assertions.compute_identity(build_assertion("live_in", "Ghent", negated=True)) != identity


def test_a_complete_assertion_has_a_subject_a_predicate_and_a_value():
    assert assertions.is_complete(GHENT)
    for incomplete in (build_assertion("", "x"), build_assertion("like", " "), build_assertion("like", "x", "")):
        assert not assertions.is_complete(incomplete)
