from collections import Counter
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.tasks.domain.planning.shortlist import Assessment, compute_tier, rank_subjects
from afterword.tasks.domain.planning.subjects import ARTIFACT, CANDIDATE, TASK, FeedbackSubject, Subject
from services.tasks.tests.factories import BASE_TIME

timestamps = st.integers(-10 * 86400, 10 * 86400).map(lambda seconds: BASE_TIME + timedelta(seconds=seconds))
subject_fields = st.fixed_dictionaries(
    {
        "kind": st.sampled_from([TASK, CANDIDATE, ARTIFACT]),
        "due_at": st.none() | timestamps,
        "active_at": timestamps,
        "confidence": st.sampled_from([0.79, 0.8, 1]),
        "workstream_id": st.sampled_from(["", "a", "b"]),
    }
)


def build_subject(name, now=BASE_TIME, **fields):
    return Subject(
        id=name,
        headline=name,
        feedback_subject=FeedbackSubject(0, name),
        dedupe_key=name,
        evidence_refs=[EvidenceRef()],
        now=now,
        **fields,
    )


@given(st.lists(subject_fields, min_size=25, max_size=60), st.randoms())
def test_shortlist_is_full_reserves_slots_per_tier_and_ignores_input_order(drawn_fields, random):
    subjects = [build_subject(f"s{index}", **values) for index, values in enumerate(drawn_fields)]
    assessment = Assessment(subjects, {"s0", "s1"}, "model")
    shuffled = Assessment(random.sample(subjects, len(subjects)), {"s1", "s0"}, "model")

    eligible = [subject for subject in subjects[2:] if subject.confidence >= 0.8 and compute_tier(subject) is not None]
    eligible_counts = Counter(map(compute_tier, eligible))
    shortlist_counts = Counter(map(compute_tier, assessment.shortlist))
    assert {subject.id for subject in assessment.shortlist} <= {subject.id for subject in eligible}
    assert len({subject.id for subject in assessment.shortlist}) == min(20, len(eligible))
    assert all(
        shortlist_counts[index] >= min(eligible_counts[index], slot_count)
        for index, slot_count in enumerate((10, 8, 2))
    )
    assert rank_subjects(shuffled.shortlist) == rank_subjects(assessment.shortlist)
    assert shuffled.material_version == assessment.material_version


@given(subject_fields, st.floats(0, 0.999))
def test_material_version_is_constant_within_the_stable_duration(drawn_fields, fraction):
    initial = build_subject("s", **drawn_fields)
    later = build_subject("s", BASE_TIME + fraction * initial.stable_duration, **drawn_fields)

    assert (
        Assessment([later], set(), "model").material_version == Assessment([initial], set(), "model").material_version
    )
