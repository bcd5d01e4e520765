"""Opens, lists and resolves reviews. Only first-party apps may use the review queue."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import LockedError, NotFoundError
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.job_kinds import REVIEW_TIMEOUT_JOB
from afterword.memory.app.transactions import run_unit_of_work
from afterword.memory.domain import lifecycle, lineage, policy, reviews
from afterword.memory.domain.reviews import Review, ReviewDecision
from afterword.memory.storage import memories, review_queue, suppression
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork

_OPERATION = "use the review queue"


@dataclass(frozen=True)
class Resolution:
    status: str
    """`resolved`; or `already_resolved` or `stale_review` if the call changed nothing."""
    decision: str
    review: Review
    commit: dict[str, Any] | None = None
    """The id and new revision of the memory that the decision changed."""
    is_correction: bool = False


def open_review(tx: AccountTransaction, item: Item, conflicting_ids: Sequence[str]) -> None:
    """Save a pending review of `item`, and enqueue its timeout."""
    review = reviews.build_review(item, conflicting_ids, tx.cipher, tx.now)
    review_id = review["review_id"]
    review_queue.save_review(tx, review_id, review)
    tx.enqueue_job(REVIEW_TIMEOUT_JOB, {"review_id": review_id}, key=review_id, run_at=review["expires_at"])


async def list_reviews(dependencies: MemoryDependencies, owner: Owner, status: str, limit: int) -> list[Review]:
    """Return up to `limit` reviews, highest impact first. An empty `status` matches all."""
    policy.require_first_party(owner, _OPERATION)
    account = await dependencies.accounts.open_account(owner)
    if not status:
        stored_reviews = await review_queue.list_reviews(account)
    elif status == reviews.STALE_STATUS:  # A review that is stored as open is stale once its memory has changed.
        stored_reviews = await review_queue.list_reviews_by_status(account, [status, *reviews.OPEN_STATUSES])
    else:
        stored_reviews = await review_queue.list_reviews_by_status(account, [status])
    views = [view for view in await _load_client_views(account, stored_reviews) if status in ("", view["status"])]
    views.sort(key=reviews.get_sort_key, reverse=True)
    return views[:limit]


async def get_review(dependencies: MemoryDependencies, owner: Owner, review_id: str) -> Review:
    """Raises NotFoundError."""
    policy.require_first_party(owner, _OPERATION)
    return await _require_review(await dependencies.accounts.open_account(owner), review_id)


async def resolve_review(
    dependencies: MemoryDependencies,
    owner: Owner,
    review_id: str,
    decision_name: str,
    correction: Mapping[str, Any],
    current_veracity: float | None = None,
) -> Resolution:
    """Apply the decision to the reviewed memory and close the review. A review that is not open is returned as it is.

    Raises NotFoundError if the review does not exist, and LockedError if its memory is locked.
    """
    requested_decision = reviews.parse_decision(decision_name)
    policy.require_first_party(owner, _OPERATION)

    async def apply_resolution(unit_of_work: MemoryUnitOfWork) -> Resolution:
        review = await _require_review(unit_of_work.tx, review_id)
        if not reviews.is_open(review):
            status = "stale_review" if review["status"] == reviews.STALE_STATUS else "already_resolved"
            return Resolution(status, str(review.get("decision") or ""), review)
        decision = reviews.resolve_decision(requested_decision, review, current_veracity)
        item = await _apply_decision(unit_of_work, review, decision, correction)
        closed_review = reviews.build_closed_review(review, decision, unit_of_work.now)
        review_queue.save_review(unit_of_work.tx, review_id, closed_review)
        return Resolution(
            status="resolved",
            decision=decision.value,
            review=closed_review,
            commit={"memory_id": item.memory.id, "item_revision": item.revision + 1} if item else None,
            is_correction=decision is ReviewDecision.CORRECT,
        )

    return await run_unit_of_work(dependencies, owner, apply_resolution, is_deletion=requested_decision.is_deletion)


async def expire_review(dependencies: MemoryDependencies, owner: Owner, review_id: str) -> None:
    """Resolve the review by its veracity. No effect if it is missing or closed, or if its memory is locked.

    A review stays open if accepting it would supersede a memory that the owner typed or confirmed.
    """
    with suppress(NotFoundError, LockedError):
        account = await dependencies.accounts.open_account(owner)
        review = await _require_review(account, review_id)
        if reviews.needs_owner_decision(review, await memories.get_items(account, reviews.get_cited_ids(review))):
            return
        await resolve_review(dependencies, owner, review_id, ReviewDecision.TIMEOUT, correction={})


async def _apply_decision(
    unit_of_work: MemoryUnitOfWork, review: Review, decision: ReviewDecision, correction: Mapping[str, Any]
) -> Item | None:
    """Return the changed item, or None for the deletion of a memory that does not exist."""
    now = unit_of_work.now
    item = await unit_of_work.get_item(reviews.get_fact_id(review))
    if item is None:
        if decision.is_deletion:
            return None
        item = unit_of_work.add_item(reviews.build_candidate_item(unit_of_work.tx.uid, review, now))
    policy.require_unlocked(item)
    if decision.is_deletion:
        lineage.delete_with_duplicates([item], await unit_of_work.get_related_items([item]), now)
    elif decision is ReviewDecision.CORRECT:
        reviews.correct_item(item, correction, now)
    else:
        reviews.accept_item(item, now)
    return item


async def _require_review(account: Account, review_id: str) -> Review:
    """Return the client view of the review. Raises NotFoundError."""
    review = await review_queue.get_review(account, review_id)
    if review is None:
        raise NotFoundError("Review item not found")
    (view,) = await _load_client_views(account, [review])
    return view


async def _load_client_views(account: Account, stored_reviews: Sequence[Review]) -> list[Review]:
    cited_ids = {memory_id for review in stored_reviews for memory_id in reviews.get_cited_ids(review)}
    items = await memories.get_items(account, cited_ids)
    deleted_ids = await suppression.find_suppressed_ids(account, cited_ids - items.keys())
    deleted_ids.update(memory_id for memory_id, item in items.items() if lifecycle.is_deleted(item))
    return [reviews.build_client_view(review, items, deleted_ids, account.cipher) for review in stored_reviews]
