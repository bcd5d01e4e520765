"""Push notifications for urgent cards. The privacy service applies quiet hours, focus and budgets at delivery."""

from collections.abc import Collection

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Nudge, Push
from afterword.api.tasks.v1.recommendation_pb2 import FeedbackSubjectKind, Recommendation
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import get_enum_names
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.planning.assessment import load_assessment
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.recommendations import get_visible_projection
from afterword.tasks.domain.planning.snapshots import GLOBAL_SCOPE
from afterword.tasks.storage.planning import attention

NUDGE_PUSH_KIND = "nudge"


async def request_nudges(
    dependencies: PlanningDependencies, owner: Owner, scope: str, subject_ids: Collection[str]
) -> None:
    """Publish PushRequested for each of `subject_ids` that has an urgent card in `scope`, if the owner opted in."""
    preferences = await dependencies.clients.get_preferences(owner)
    if not preferences.nudges_enabled:
        return
    projection = await get_visible_projection(dependencies, owner, scope)

    async def publish_requests(tx: AccountTransaction) -> None:
        urgent_keys = await _list_urgent_keys(dependencies, tx, scope)
        for card in projection.recommendations:
            if card.dedupe_key in urgent_keys and card.subject_id in subject_ids:
                tx.publish(PushRequested(publisher="tasks", kind=NUDGE_PUSH_KIND, subject_id=card.intervention_id))

    await dependencies.accounts.run_transaction(owner, publish_requests)


async def get_nudge_push(dependencies: PlanningDependencies, owner: Owner, intervention_id: str) -> Push | None:
    """Returns None if the card has expired, or its subject is now completed, changed, locked or suppressed."""
    account = await dependencies.accounts.open_account(owner)
    published = await attention.get_published_card(account, intervention_id)
    if published is None:
        return None
    urgent_keys = await _list_urgent_keys(dependencies, account, published.scope)
    return _build_push(published.card, published.scope) if published.card.dedupe_key in urgent_keys else None


async def _list_urgent_keys(dependencies: PlanningDependencies, account: Account, scope: str) -> set[str]:
    loaded = await load_assessment(dependencies, account, await get_generation(account), scope)
    return {subject.dedupe_key for subject in loaded.assessment.shortlist if subject.is_urgent}


def _build_push(card: Recommendation, scope: str) -> Push:
    data = {
        "type": "task_nudge",
        "intervention_id": card.intervention_id,
        "subject_kind": get_enum_names(FeedbackSubjectKind.DESCRIPTOR)[card.feedback_subject_kind],
        "subject_id": card.feedback_subject_id,
    }
    nudge = Nudge(
        dedupe_key=card.dedupe_key,
        expires_at=card.expires_at,
        urgent=True,
        device_id="" if scope == GLOBAL_SCOPE else scope,
    )
    return Push(data=data, collapse_key=card.dedupe_key, title=card.headline, body=card.why_now, nudge=nudge)
