"""Reduces the subjects to a shortlist of at most 20, and ranks it when no language model selects the cards."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import chain, zip_longest

from afterword.tasks.domain.planning.subjects import ARTIFACT, DECISION, DUE_WINDOW_DAYS, OPEN_LOOP, TASK, Subject

PROMPT_VERSION = "what-matters-now.v2"
POLICY_VERSION = "ranking.v2"
FACTS_VERSION = "facts.v2"
MAX_CARDS = 3


class Tier(IntEnum):
    """A lower value has a higher priority."""

    BLOCKED_OR_OVERDUE = 0
    DUE_SOON_OR_IN_CONTEXT = 1
    RECENTLY_ACTIVE = 2


class DecisionReason(StrEnum):
    """Why a subject was or was not shown, ordered from the closest to being shown to the furthest."""

    SELECTED = "selected"
    NOT_SELECTED = "not_selected"
    SHORTLIST_CAPACITY = "shortlist_capacity"
    SUPPRESSED = "suppressed"
    NO_ATTENTION_TRIGGER = "no_attention_trigger"
    INELIGIBLE = "ineligible"


RESERVED_SLOTS = {Tier.BLOCKED_OR_OVERDUE: 10, Tier.DUE_SOON_OR_IN_CONTEXT: 8, Tier.RECENTLY_ACTIVE: 2}


def compute_tier(subject: Subject) -> Tier | None:
    """Returns None if `subject` has no attention trigger."""
    days_to_due = subject.days_to_due
    if subject.is_blocked or (days_to_due is not None and days_to_due < 0):
        return Tier.BLOCKED_OR_OVERDUE
    if subject.signals or (days_to_due is not None and days_to_due <= DUE_WINDOW_DAYS):
        return Tier.DUE_SOON_OR_IN_CONTEXT
    is_prioritized_task = subject.kind == TASK and (subject.is_manual or subject.has_focused_goal)
    is_agent_work = subject.kind in (ARTIFACT, DECISION, OPEN_LOOP)
    if subject.eligibility.recent_material_activity and (is_prioritized_task or is_agent_work):
        return Tier.RECENTLY_ACTIVE
    return None


def rank_subjects(shortlist: Iterable[Subject]) -> list[Subject]:
    return sorted(shortlist, key=_build_rank_key)


@dataclass(frozen=True)
class Assessment:
    """All inputs of one evaluation."""

    subjects: Sequence[Subject]
    suppressed_keys: Set[str]
    """The dedupe keys that Later or Dismiss feedback hides."""
    model_version: str
    digest_key: str = ""
    """A per-account secret, so that `material_version` and ids derived from it cannot confirm a guessed text."""

    @cached_property
    def shortlist(self) -> list[Subject]:
        """Each tier fills its reserved slots. Unused slots go to the tiers with the highest priority."""
        subjects_by_tier: dict[Tier, list[Subject]] = {tier: [] for tier in Tier}
        for subject in self.subjects:
            if not self.find_exclusion_reason(subject) and (tier := compute_tier(subject)) is not None:
                subjects_by_tier[tier].append(subject)
        spare_slots = sum(max(0, RESERVED_SLOTS[tier] - len(subjects_by_tier[tier])) for tier in Tier)
        shortlist: list[Subject] = []
        for tier, subjects in subjects_by_tier.items():
            extra_slots = min(spare_slots, max(0, len(subjects) - RESERVED_SLOTS[tier]))
            shortlist += _order_round_robin(subjects)[: RESERVED_SLOTS[tier] + extra_slots]
            spare_slots -= extra_slots
        return shortlist

    def find_exclusion_reason(self, subject: Subject) -> DecisionReason | None:
        """Returns None if `subject` qualifies for the shortlist."""
        if not subject.eligibility.passes_recommendation_gates:
            return DecisionReason.INELIGIBLE
        if subject.dedupe_key in self.suppressed_keys:
            return DecisionReason.SUPPRESSED
        return DecisionReason.NO_ATTENTION_TRIGGER if compute_tier(subject) is None else None

    @cached_property
    def material_version(self) -> str:
        """A digest of every input that can change a card. The current time and snapshot ids are not among them."""
        versions = (PROMPT_VERSION, POLICY_VERSION, FACTS_VERSION, self.model_version)
        digest = hashlib.sha256(repr((self.digest_key, versions, sorted(self.suppressed_keys))).encode())
        for subject in sorted(self.subjects, key=lambda subject: (subject.kind, subject.id)):
            digest.update(_serialize_material(subject))
        return f"material_{digest.hexdigest()[:32]}"


def _serialize_material(subject: Subject) -> bytes:
    """Stored evaluation and intervention ids derive from these bytes, so their layout must not change."""
    content = (
        subject.dedupe_key,
        subject.headline,
        subject.label,
        str(subject.due_at),
        subject.is_urgent,
        subject.is_manual,
    )
    links = (
        tuple(subject.feedback_subject),
        subject.workstream_id,
        subject.conversation_id,
        [ref.id for ref in subject.borrowed_from],
    )
    messages = [message.SerializeToString() for message in (subject.facts, subject.eligibility, *subject.evidence_refs)]
    return repr((content, links, messages)).encode()


def _build_rank_key(subject: Subject) -> tuple[object, ...]:
    reference_time = subject.due_at or subject.active_at
    time_distance = abs(reference_time - subject.now) if reference_time else timedelta.max
    return (
        not subject.is_blocked,
        not subject.is_urgent,
        compute_tier(subject),
        not subject.signals,
        subject.due_at is None,
        not subject.has_focused_goal,
        time_distance,
        subject.id,
    )


def _order_round_robin(subjects: Sequence[Subject]) -> list[Subject]:
    """Alternate between kinds, and within a kind between workstreams, so that no single group fills the shortlist.

    Within a group, urgent subjects come first so that a backlog cannot displace them. Ids break ties.
    """
    urgent_first = sorted(subjects, key=lambda subject: (not subject.is_urgent, subject.id))
    return _interleave_groups(
        _interleave_groups(_group_subjects(kind_group, lambda subject: subject.workstream_id))
        for kind_group in _group_subjects(urgent_first, lambda subject: subject.kind)
    )


def _group_subjects(subjects: Iterable[Subject], key: Callable[[Subject], object]) -> Iterable[list[Subject]]:
    groups = defaultdict(list)
    for subject in subjects:
        groups[key(subject)].append(subject)
    return groups.values()


def _interleave_groups(groups: Iterable[list[Subject]]) -> list[Subject]:
    return [subject for subject in chain.from_iterable(zip_longest(*groups)) if subject]
