"""Repository for What Matters Now: projections, evaluations, interventions, feedback and device snapshots."""

from dataclasses import dataclass
from datetime import datetime

from afterword.api.tasks.v1.feedback_pb2 import AttentionOverride, Feedback, Intervention, Outcome
from afterword.api.tasks.v1.recommendation_pb2 import Evaluation, Projection, Recommendation
from afterword.api.tasks.v1.snapshot_pb2 import ContextSnapshot, OpenLoopSnapshot
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.codec import storage_codec
from afterword.common.hashing import compute_hashed_id
from afterword.common.store import Expiry, Index, Row
from afterword.tasks.domain.planning.snapshots import GLOBAL_SCOPE
from afterword.tasks.storage.planning.message_collection import MessageCollection

MAX_EVALUATIONS_PER_SCOPE = 24
_CARD_SURFACE = "what_matters_now"


class _InterventionCollection(MessageCollection[Intervention]):
    def decode_row(self, row: Row) -> Intervention | None:
        """For the row of a published card, the intervention's subject is the card's feedback subject."""
        feedback_subject = {
            name: value for name in ("subject_kind", "subject_id") if (value := row.data.get(f"feedback_{name}"))
        }
        return super().decode_row(Row(row.path, {"surface": _CARD_SURFACE} | row.data | feedback_subject, row.version))


INTERVENTIONS = _InterventionCollection(
    "task_interventions",
    Intervention,
    required_fields=("attribution_chain_id", "subject_kind", "subject_id", "dedupe_key"),
    id_field="intervention_id",
)
CARDS = MessageCollection(
    INTERVENTIONS.name, Recommendation, required_fields=("headline", "expires_at"), id_field="intervention_id"
)
"""The rows of `INTERVENTIONS` that `save_evaluation` wrote, decoded as cards."""
FEEDBACK = MessageCollection(
    "task_feedback", Feedback, required_fields=("subject_kind", "subject_id"), id_field="feedback_id"
)
OUTCOMES = MessageCollection("task_outcomes", Outcome, id_field="outcome_id")
OVERRIDES = MessageCollection(
    "task_attention_overrides", AttentionOverride, required_fields=("dedupe_key", "expires_at")
)
PROJECTIONS = MessageCollection(
    "task_recommendation_projections", Projection, required_fields=("material_version", "expires_at")
)
EVALUATIONS = MessageCollection(
    "task_recommendation_decisions", Evaluation, required_fields=("projection", "expires_at")
)
CONTEXT_SNAPSHOTS = MessageCollection(
    "task_context_snapshots", ContextSnapshot, required_fields=("device_id", "generated_at", "expires_at")
)
OPEN_LOOP_SNAPSHOTS = MessageCollection(
    "task_open_loop_snapshots", OpenLoopSnapshot, required_fields=("device_id", "generated_at", "expires_at")
)
SNAPSHOT_RECEIPTS = "task_snapshot_receipts"
EXPIRIES = [
    Expiry(name, "expires_at")
    for name in (OVERRIDES.name, EVALUATIONS.name, CONTEXT_SNAPSHOTS.name, OPEN_LOOP_SNAPSHOTS.name, SNAPSHOT_RECEIPTS)
]

INTERVENTIONS_BY_CHAIN = Index(INTERVENTIONS.name, equal=("attribution_chain_id",))
INTERVENTIONS_BY_SUBJECTS = Index(INTERVENTIONS.name, among="subject_id")
INTERVENTIONS_BY_WORKSTREAMS = Index(INTERVENTIONS.name, among="destination_workstream_id")
FEEDBACK_BY_INTERVENTIONS = Index(FEEDBACK.name, among="intervention_id")
OVERRIDES_BY_INTERVENTIONS = Index(OVERRIDES.name, among="intervention_id")
FEEDBACK_BY_CHAIN = Index(FEEDBACK.name, equal=("attribution_chain_id",))
OVERRIDES_BY_EXPIRY = Index(OVERRIDES.name, order=("expires_at",))
OPEN_LOOPS_BY_DEVICE = Index(OPEN_LOOP_SNAPSHOTS.name, equal=("account_generation", "device_id"))
EVALUATIONS_BY_SCOPE = Index(EVALUATIONS.name, equal=("device_scope",))


@dataclass(frozen=True)
class PublishedCard:
    card: Recommendation
    scope: str


def build_override_id(account: Account, generation: int, dedupe_key: str) -> str:
    """The id is a keyed digest, because a task's `dedupe_key` is an unkeyed hash of its description."""
    return compute_hashed_id("override", generation, account.cipher.compute_digest("override", dedupe_key))


def build_context_snapshot_id(generation: int, device_id: str) -> str:
    return compute_hashed_id("context", generation, device_id)


def build_open_loop_snapshot_id(generation: int, device_id: str, runtime_id: str, workstream_id: str) -> str:
    return compute_hashed_id("loop-snapshot", generation, device_id, runtime_id, workstream_id)


def is_unexpired(
    record: ContextSnapshot | OpenLoopSnapshot | Projection | Evaluation | Recommendation, now: datetime
) -> bool:
    return to_datetime(record.expires_at) > now


async def list_active_overrides(account: Account, generation: int) -> list[AttentionOverride]:
    overrides = await OVERRIDES.list_records(account, OVERRIDES_BY_EXPIRY.build_query(account.root, low=account.now))
    return [override for override in overrides if override.account_generation == generation]


def save_override(tx: AccountTransaction, override: AttentionOverride) -> None:
    OVERRIDES.save_record(tx, override, override.override_id)


async def get_context_snapshot(account: Account, generation: int, device_id: str) -> ContextSnapshot | None:
    """Returns None if the snapshot has expired."""
    snapshot = await CONTEXT_SNAPSHOTS.get_record(account, build_context_snapshot_id(generation, device_id))
    return snapshot if snapshot and is_unexpired(snapshot, account.now) else None


async def list_open_loop_snapshots(account: Account, generation: int, device_id: str) -> list[OpenLoopSnapshot]:
    """Omits expired snapshots."""
    query = OPEN_LOOPS_BY_DEVICE.build_query(account.root, generation, device_id)
    snapshots = await OPEN_LOOP_SNAPSHOTS.list_records(account, query)
    return [snapshot for snapshot in snapshots if is_unexpired(snapshot, account.now)]


async def get_intervention(account: Account, generation: int, intervention_id: str) -> Intervention | None:
    row = await account.get(INTERVENTIONS.build_path(account, intervention_id))
    return INTERVENTIONS.decode_row(row) if row and _is_in_generation(row, generation) else None


async def get_chain_origin(account: Account, generation: int, chain_id: str) -> Intervention | Feedback | None:
    """The intervention that started the attribution chain, or its feedback if there was no intervention."""
    for collection, index in ((INTERVENTIONS, INTERVENTIONS_BY_CHAIN), (FEEDBACK, FEEDBACK_BY_CHAIN)):
        for row in await account.query(index.build_query(account.root, chain_id, limit=1)):
            if _is_in_generation(row, generation) and (origin := collection.decode_row(row)):
                return origin
    return None


async def get_published_card(account: Account, intervention_id: str) -> PublishedCard | None:
    """Returns None if the card has expired."""
    row = await account.get(CARDS.build_path(account, intervention_id))
    card = CARDS.decode_row(row) if row else None
    if row is None or card is None or not is_unexpired(card, account.now):
        return None
    return PublishedCard(card, row.data.get("device_scope", GLOBAL_SCOPE))


async def get_projection(account: Account, generation: int, scope: str, material_version: str) -> Projection | None:
    """The stored projection of `scope`, expired or not, if it has `material_version`."""
    projection = await PROJECTIONS.get_record(account, _build_projection_row_id(generation, scope))
    return projection if projection and projection.material_version == material_version else None


async def get_evaluation(account: Account, generation: int, scope: str, evaluation_id: str) -> Evaluation | None:
    """Returns None if the evaluation has expired."""
    evaluation = await EVALUATIONS.get_record(account, _build_evaluation_row_id(generation, scope, evaluation_id))
    return evaluation if evaluation and is_unexpired(evaluation, account.now) else None


async def save_evaluation(tx: AccountTransaction, evaluation: Evaluation) -> None:
    """Save the evaluation, its projection, and one intervention for each card."""
    generation = evaluation.account_generation
    scope = evaluation.device_scope
    row_id = _build_evaluation_row_id(generation, scope, evaluation.evaluation_id)
    PROJECTIONS.save_record(tx, evaluation.projection, _build_projection_row_id(generation, scope))
    EVALUATIONS.save_record(tx, evaluation, row_id)
    await _delete_old_evaluations(tx, scope, row_id)
    await _save_cards(tx, evaluation)


async def _delete_old_evaluations(tx: AccountTransaction, scope: str, current_row_id: str) -> None:
    rows = await tx.scan(EVALUATIONS_BY_SCOPE.build_query(tx.root, scope, fields=()))
    newest_first = sorted((row for row in rows if row.id != current_row_id), key=lambda row: -row.version)
    for row in newest_first[MAX_EVALUATIONS_PER_SCOPE - 1 :]:
        tx.delete(row.path)


async def _save_cards(tx: AccountTransaction, evaluation: Evaluation) -> None:
    """A card that was published before keeps its attribution fields."""
    generation = evaluation.account_generation
    cards = evaluation.projection.recommendations
    paths = [CARDS.build_path(tx, card.intervention_id) for card in cards]
    for card, path, existing_row in zip(cards, paths, await tx.get_many(paths), strict=True):
        attribution_fields = {
            "evaluation_id": evaluation.evaluation_id,
            "attribution_chain_id": compute_hashed_id("attr", tx.uid, generation, card.intervention_id),
            "surface": _CARD_SURFACE,
            "created_at": tx.now,
            "account_generation": generation,
            "device_scope": evaluation.device_scope,
        }
        tx.put(path, (existing_row.data if existing_row else attribution_fields) | storage_codec.encode(card))


def _is_in_generation(row: Row, generation: int) -> bool:
    return bool(row.data.get("account_generation", 0) == generation)


def _build_projection_row_id(generation: int, scope: str) -> str:
    return compute_hashed_id("projection", generation, scope)


def _build_evaluation_row_id(generation: int, scope: str, evaluation_id: str) -> str:
    return compute_hashed_id("decision", generation, scope, evaluation_id)
