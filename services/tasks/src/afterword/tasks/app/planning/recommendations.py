"""What Matters Now: load the assessment, select cards only if its material version changed, and save the result."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1 import recommendation_pb2 as pb
from afterword.api.tasks.v1.recommendation_service_pb2 import GetEvaluationRequest
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.codec import get_enum_names, rest_codec
from afterword.common.errors import NotFoundError
from afterword.policy.access import can_read_restricted
from afterword.tasks.app import visibility
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.planning.assessment import load_assessment
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.workstream_visibility import mask_workstream
from afterword.tasks.clients import prompts
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import cards
from afterword.tasks.domain.planning.cards import CardChoice, Selection
from afterword.tasks.domain.planning.shortlist import MAX_CARDS, Assessment
from afterword.tasks.domain.planning.snapshots import resolve_device_scope
from afterword.tasks.domain.planning.text import truncate_text
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.planning import attention, workstreams
from afterword.tasks.storage.planning.memo_caches import CachedProjection


async def evaluate_recommendations(dependencies: PlanningDependencies, owner: Owner, device_id: str) -> pb.Projection:
    """Return the projection for the calling device. A non-empty `device_id` must be that device's id."""
    return await get_visible_projection(dependencies, owner, resolve_device_scope(owner.device_id, device_id))


async def get_visible_projection(dependencies: PlanningDependencies, owner: Owner, scope: str) -> pb.Projection:
    """All surfaces share the stored projection, so restricted cards are removed from a copy."""
    async with dependencies.evaluation_lock.acquire((owner.uid, scope)):
        projection = await _get_or_create_projection(dependencies, owner, scope)
    if can_read_restricted(owner):
        return projection
    return await _filter_cards(await dependencies.accounts.open_account(owner), projection)


async def get_evaluation(dependencies: PlanningDependencies, request: GetEvaluationRequest) -> pb.Evaluation:
    """Requires `request.debug`. Omits cards whose subjects have been locked or deleted since the evaluation."""
    if not request.debug:
        raise NotFoundError("Not found")
    scope = resolve_device_scope(request.owner.device_id, request.device_id)
    account = await dependencies.accounts.open_account(request.owner)
    evaluation = await attention.get_evaluation(account, await get_generation(account), scope, request.evaluation_id)
    if evaluation is None:
        raise NotFoundError("Evaluation not found")
    return replace_fields(evaluation, projection=await _filter_cards(account, evaluation.projection))


async def _get_or_create_projection(dependencies: PlanningDependencies, owner: Owner, scope: str) -> pb.Projection:
    account = await dependencies.accounts.open_account(owner)
    generation = await get_generation(account)
    projection_cache = await dependencies.projection_cache.get(account)
    if cached_projection := projection_cache.get_valid_projection(account, generation, scope):
        return cached_projection
    loaded = await load_assessment(dependencies, account, generation, scope)
    assessment = loaded.assessment
    projection = await attention.get_projection(account, generation, scope, assessment.material_version)
    head_sequence = account.head.sequence
    if projection is None or not attention.is_unexpired(projection, account.now):
        if projection is not None and projection.model_version == assessment.model_version:
            selection = cards.restore_selection(projection, assessment)
        else:
            selection = await _select_cards(dependencies, assessment)
        projection = await _publish_selection(dependencies, account, generation, scope, assessment, selection)
        head_sequence += 1  # If another write also committed, the head is already past this and the entry is unused.
    valid_until = min(loaded.valid_until, to_datetime(projection.expires_at))
    projection_cache.set_projection(generation, scope, CachedProjection(projection, head_sequence, valid_until))
    return projection


async def _publish_selection(
    dependencies: PlanningDependencies,
    account: Account,
    generation: int,
    scope: str,
    assessment: Assessment,
    selection: Selection,
) -> pb.Projection:
    """Save `selection`. If the material changed after `account` was opened, save the built-in selection instead."""

    async def apply_evaluation(tx: AccountTransaction) -> pb.Projection:
        current_assessment = assessment
        if tx.head != account.head:  # A subject may have been locked or deleted during the model call.
            current_assessment = (await load_assessment(dependencies, tx, generation, scope)).assessment
        stored = await attention.get_projection(tx, generation, scope, current_assessment.material_version)
        if stored and attention.is_unexpired(stored, tx.now):
            return stored
        is_unchanged = current_assessment.material_version == assessment.material_version
        current_selection = selection if is_unchanged else cards.select_by_rank(current_assessment)
        evaluation = cards.build_evaluation(current_assessment, current_selection, tx.uid, generation, scope, tx.now)
        await attention.save_evaluation(tx, evaluation)
        return evaluation.projection

    return await dependencies.accounts.run_transaction(account.owner, apply_evaluation)


async def _select_cards(dependencies: PlanningDependencies, assessment: Assessment) -> Selection:
    """Ask the model, ignoring unknown and repeated keys. Without a response, use the built-in ranking."""
    if dependencies.model is None or not assessment.shortlist:
        return cards.select_by_rank(assessment)
    subjects_by_key = {f"s{number}": subject for number, subject in enumerate(assessment.shortlist, 1)}
    model_input = [
        {
            "key": key,
            "kind": get_enum_names(pb.RecommendationSubjectKind.DESCRIPTOR)[subject.kind],
            "headline": truncate_text(subject.headline, 256),
            "belongs_to": truncate_text(subject.label, 256),
            "facts": rest_codec.encode(subject.facts),
            "situation": cards.format_why_now(subject),
        }
        for key, subject in subjects_by_key.items()
    ]
    response = await suppress_failure(
        dependencies.model.request_completion(prompts.ChosenCards, prompts.CARD_SELECTION_PROMPT, model_input)
    )
    if response is None:
        return cards.select_by_rank(assessment)
    choices = []
    for card in response.cards:
        if subject := subjects_by_key.pop(card.key, None):
            choices.append(CardChoice(subject, card.why_now, card.recommended_action, card.alternative_action or ""))
    return Selection(choices[:MAX_CARDS], assessment.model_version)


async def _filter_cards(account: Account, projection: pb.Projection) -> pb.Projection:
    visible_cards = [card for card in projection.recommendations if not await _is_card_withheld(account, card)]
    return replace_fields(projection, recommendations=visible_cards)


async def _is_card_withheld(account: Account, card: pb.Recommendation) -> bool:
    if card.destination_workstream_id:
        workstream = await workstreams.get_workstream(account, card.destination_workstream_id)
        if workstream and workstream.title != (await mask_workstream(account, workstream)).title:
            return True
    if card.subject_kind == pb.RECOMMENDATION_SUBJECT_KIND_TASK:
        task = visibility.filter_task(account.owner, await action_items.get_action_item(account, card.subject_id))
        return task is None or task.is_locked or task.deleted
    if card.subject_kind == pb.RECOMMENDATION_SUBJECT_KIND_CANDIDATE:
        candidate = visibility.filter_candidate(account.owner, await candidates.get_candidate(account, card.subject_id))
        return candidate is None or candidate.is_locked
    return False
