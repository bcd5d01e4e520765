import pytest

from afterword.api.tasks.v1.workstream_pb2 import Workstream
from afterword.tasks.domain.planning.association import is_minimized, match_by_shared_terms

WORKSTREAMS = [
    Workstream(workstream_id="lease", title="Office lease", objective="Sign the lease for the office with Ines"),
    Workstream(workstream_id="kitchen", title="New kitchen plan", objective="Get the tiles done"),
]


@pytest.mark.parametrize(
    ("evidence", "expected_id"),
    [
        ("We went over the lease for the new office.", "lease"),
        ("The kitchen tiles arrive on Friday.", "kitchen"),
        ("Had lunch with Ines near the office.", None),
        ("I need to get a new plan done today.", None),
        ("The office lease and the kitchen tiles.", None),
    ],
)
def test_evidence_matches_the_single_workstream_with_the_most_shared_terms(evidence, expected_id):
    match = match_by_shared_terms(evidence, WORKSTREAMS)

    assert (match and match.workstream_id) == expected_id


def test_summary_uses_only_the_workstream_words():
    match = match_by_shared_terms("The landlord sent both offices their leases.", WORKSTREAMS)

    assert match.summary == "A conversation took up this work (office, lease)."


def test_empty_workstream_list_has_no_match():
    assert match_by_shared_terms("The office lease", []) is None


@pytest.mark.parametrize(
    ("summary", "expected"),
    [("The papers are ready.", True), ("SEND  the lease", False), ("Note: I will send the lease. Done", False)],
)
def test_summary_must_neither_contain_nor_be_contained_in_the_evidence(summary, expected):
    assert is_minimized(summary, "I will send the lease.") is expected
