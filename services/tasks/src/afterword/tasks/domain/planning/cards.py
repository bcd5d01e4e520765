"""Builds an evaluation: the recommendation cards, and a decision record of why each subject was or was not shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword.api.tasks.v1 import recommendation_pb2 as pb
from afterword.common.clock import to_timestamp
from afterword.common.codec import get_enum_names
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain.planning import shortlist, subjects
from afterword.tasks.domain.planning.shortlist import Assessment, DecisionReason
from afterword.tasks.domain.planning.subjects import Subject
from afterword.tasks.domain.planning.text import format_count, truncate_text

PROJECTION_TTL = timedelta(minutes=30)
BUILT_IN_MODEL_VERSION = "builtin.v1"
LANGUAGE_MODEL_VERSION = "model.v1"
MAX_DECISIONS = 20
_DEFAULT_ACTIONS = {
    subjects.TASK: "Open the task",
    subjects.CANDIDATE: "Review the suggestion",
    subjects.WORKSTREAM: "Review progress",
    subjects.ARTIFACT: "Open for review",
    subjects.DECISION: "Make the decision",
    subjects.OPEN_LOOP: "Open the work",
}
_DECISION_SUMMARIES = {
    DecisionReason.SELECTED: "Chosen from the shortlist.",
    DecisionReason.NOT_SELECTED: "On the shortlist, but not chosen.",
    DecisionReason.SHORTLIST_CAPACITY: "Its tier of the shortlist was full.",
    DecisionReason.SUPPRESSED: "Hidden by Later or Dismiss.",
    DecisionReason.NO_ATTENTION_TRIGGER: "Nothing calls for attention now.",
    DecisionReason.INELIGIBLE: "Closed, expired, uncertain, or lacking evidence or a next action.",
}
_DECISION_RANKS = {reason: rank for rank, reason in enumerate(DecisionReason)}


@dataclass(frozen=True)
class CardChoice:
    """A subject to show. An empty `why_now` or `recommended_action` is replaced by the built-in text."""

    subject: Subject
    why_now: str = ""
    recommended_action: str = ""
    alternative_action: str = ""


@dataclass(frozen=True)
class Selection:
    choices: Sequence[CardChoice]
    model_version: str


def select_by_rank(assessment: Assessment) -> Selection:
    """The built-in selection, which needs no language model."""
    top_subjects = shortlist.rank_subjects(assessment.shortlist)[: shortlist.MAX_CARDS]
    choices = [CardChoice(subject, alternative_action="Later") for subject in top_subjects]
    return Selection(choices, BUILT_IN_MODEL_VERSION)


def restore_selection(projection: pb.Projection, assessment: Assessment) -> Selection:
    """Recover the selection of a `projection` with the same material version, to renew it without a model call."""
    subjects_by_key = {subject.dedupe_key: subject for subject in assessment.shortlist}
    choices = [
        CardChoice(subjects_by_key[card.dedupe_key], card.why_now, card.recommended_action, card.alternative_action)
        for card in projection.recommendations
        if card.dedupe_key in subjects_by_key
    ]
    return Selection(choices, projection.model_version)


def build_evaluation(
    assessment: Assessment, selection: Selection, uid: str, generation: int, scope: str, now: datetime
) -> pb.Evaluation:
    """Ids are deterministic: they depend on the material version and the selected subjects, but not on `now`."""
    evaluation_id = compute_hashed_id("evaluation", uid, generation, scope, assessment.material_version)
    subject_keys = [(choice.subject.kind, choice.subject.id) for choice in selection.choices]
    output_version = compute_hashed_id("output", evaluation_id, *subject_keys)
    expires_at = now + PROJECTION_TTL
    projection = pb.Projection(
        schema_version=1,
        evaluation_id=evaluation_id,
        output_version=output_version,
        material_version=assessment.material_version,
        generated_at=to_timestamp(now),
        expires_at=to_timestamp(expires_at),
        recommendations=[_build_card(choice, output_version, expires_at) for choice in selection.choices],
        account_generation=generation,
        model_version=selection.model_version,
    )
    return pb.Evaluation(
        projection=projection,
        decisions=_build_decisions(assessment, projection),
        device_scope=scope,
        evaluation_id=evaluation_id,
        evaluated_at=to_timestamp(now),
        expires_at=to_timestamp(expires_at),
        account_generation=generation,
    )


def format_why_now(subject: Subject) -> str:
    if triggers := _describe_triggers(subject):
        return " ".join(triggers)
    if subject.has_focused_goal:
        return "It moves a goal that you are focused on."
    return "You added it this week." if subject.is_manual else "It came up this week and is waiting for you."


def _build_card(choice: CardChoice, output_version: str, expires_at: datetime) -> pb.Recommendation:
    subject = choice.subject
    return pb.Recommendation(
        intervention_id=compute_hashed_id("intervention", output_version, subject.kind, subject.id),
        output_version=output_version,
        subject_kind=subject.kind,
        subject_id=subject.id,
        feedback_subject_kind=subject.feedback_subject.kind,
        feedback_subject_id=subject.feedback_subject.id,
        destination_task_id=subject.task_id or None,
        destination_workstream_id=subject.workstream_id or None,
        headline=truncate_text(subject.headline, 256) or "Untitled",
        why_now=truncate_text(choice.why_now, 1024) or format_why_now(subject),
        goal_or_workstream_label=truncate_text(subject.label, 256) or None,
        recommended_action=truncate_text(choice.recommended_action, 128) or _DEFAULT_ACTIONS[subject.kind],
        alternative_action=truncate_text(choice.alternative_action, 128) or None,
        evidence_preview=_format_evidence_preview(subject),
        evidence_refs=subject.evidence_refs,
        dedupe_key=subject.dedupe_key,
        expires_at=to_timestamp(expires_at),
        conversation_id=subject.conversation_id or None,
        borrowed_from=subject.borrowed_from,
    )


def _format_evidence_preview(subject: Subject) -> str:
    if subject.is_manual:
        return "Created directly by you."
    if triggers := _describe_triggers(subject):
        return triggers[0]
    return f"Supported by {format_count(len(subject.evidence_refs), 'source')}."


def _describe_triggers(subject: Subject) -> list[str]:
    """One sentence for each attention trigger that applies: due time, context match, blocked work."""
    triggers = []
    if due_description := _describe_due_time(subject):
        triggers.append(due_description)
    if subject.signals:
        signal_names = get_enum_names(pb.ContextSignal.DESCRIPTOR)
        signals = ", ".join(signal_names[signal].replace("_", " ") for signal in subject.signals)
        triggers.append(f"It fits what you are doing now ({signals}).")
    if subject.is_blocked:
        triggers.append("Work is blocked until you respond.")
    return triggers


def _describe_due_time(subject: Subject) -> str | None:
    days_to_due = subject.days_to_due
    if subject.due_at is None or days_to_due is None or days_to_due > subjects.DUE_WINDOW_DAYS:
        return None
    if subject.due_at < subject.now:
        overdue_days = (subject.now - subject.due_at).days
        return f"Overdue by {format_count(overdue_days, 'day') if overdue_days else 'less than a day'}."
    if days_to_due:
        return f"Due in {format_count(days_to_due, 'day')}."
    return "Due within the hour." if subject.is_urgent else "Due within a day."


def _build_decisions(assessment: Assessment, projection: pb.Projection) -> list[pb.Decision]:
    """Decision records for the `MAX_DECISIONS` subjects that came closest to being shown, in id order."""
    shortlisted_keys = {subject.dedupe_key for subject in assessment.shortlist}
    selected_keys = {card.dedupe_key for card in projection.recommendations}

    def get_reason(subject: Subject) -> DecisionReason:
        if subject.dedupe_key in shortlisted_keys:
            return DecisionReason.SELECTED if subject.dedupe_key in selected_keys else DecisionReason.NOT_SELECTED
        return assessment.find_exclusion_reason(subject) or DecisionReason.SHORTLIST_CAPACITY

    closest_first = sorted(assessment.subjects, key=lambda subject: (_DECISION_RANKS[get_reason(subject)], subject.id))
    shortlist_ids = [subject.id for subject in assessment.shortlist]
    return [
        pb.Decision(
            evaluation_id=projection.evaluation_id,
            subject_kind=subject.kind,
            subject_id=subject.id,
            shortlist_ids=shortlist_ids,
            facts_snapshot=subject.facts,
            eligibility=subject.eligibility,
            prompt_version=shortlist.PROMPT_VERSION,
            policy_version=shortlist.POLICY_VERSION,
            fact_definition_version=shortlist.FACTS_VERSION,
            model_version=projection.model_version,
            decision_summary=_DECISION_SUMMARIES[get_reason(subject)],
            reason_codes=[get_reason(subject).value],
            evidence_refs=subject.evidence_refs,
            final_output_ref=projection.output_version,
            evaluated_at=projection.generated_at,
            expires_at=projection.expires_at,
        )
        for subject in sorted(closest_first[:MAX_DECISIONS], key=lambda subject: subject.id)
    ]
