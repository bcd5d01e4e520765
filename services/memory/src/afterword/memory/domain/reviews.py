"""Rules of the review queue. Afterword's reviews store no text: the candidate's content is read from its memory."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.memory_pb2 import Evidence
from afterword.api.memory.v1.memory_service_pb2 import Submission
from afterword.common.clock import EPOCH, parse_time
from afterword.common.crypto import Cipher
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.memory.domain import edits, fingerprints, intake, lifecycle, policy

type Review = dict[str, Any]
REVIEW_TTL = timedelta(hours=72)
OPEN_STATUSES = ("pending", "pending_review")
STALE_STATUS = "tombstoned"
MIN_VERACITY_TO_ACCEPT = 0.75
_CANONICAL_AUTHORITY = "canonical_memory"
_TEXT_FREE_FIELDS = {
    *("review_id", "fact_id", "conflict_with", "referenced_memory_ids", "veracity", "impact", "status"),
    *("permitted_uses", "source_commit_id", "source_short_term_id", "source_item_revision", "authority"),
    *("source_content_hash", "created_at", "updated_at", "expires_at", "decision"),
}


class ReviewDecision(StrEnum):
    ACCEPT = "accept"
    CORRECT = "correct"
    REJECT = "reject"
    DROP = "drop"
    TIMEOUT = "timeout"
    """Resolves to ACCEPT or DROP, by veracity."""

    @property
    def is_deletion(self) -> bool:
        return self in (ReviewDecision.REJECT, ReviewDecision.DROP)


_STATUS_BY_DECISION = {
    ReviewDecision.ACCEPT: "accepted",
    ReviewDecision.CORRECT: "accepted",
    ReviewDecision.REJECT: "rejected",
    ReviewDecision.DROP: "dropped",
}


def build_review(item: Item, conflicting_ids: Sequence[str], cipher: Cipher, now: datetime) -> Review:
    """Build a pending review of the revision of `item` that the current transaction writes."""
    memory_id = item.memory.id
    revision = item.revision + 1
    return {
        "review_id": f"review:{memory_id}:r{revision}:{','.join(sorted(conflicting_ids))}",
        "fact_id": memory_id,
        "candidate": {"id": memory_id},
        "conflict_with": sorted(conflicting_ids),
        "referenced_memory_ids": sorted([memory_id, *conflicting_ids]),
        "veracity": item.confidence,
        "impact": 1 - 0.5 ** (1 + len(conflicting_ids)),
        "status": "pending",
        "permitted_uses": [],
        "authority": _CANONICAL_AUTHORITY,
        "source_commit_id": None,
        "source_short_term_id": memory_id,
        "source_item_revision": revision,
        "source_content_hash": fingerprints.compute_text_key(cipher, item.memory.content),
        "created_at": now,
        "updated_at": now,
        "expires_at": now + REVIEW_TTL,
    }


def get_fact_id(review: Review) -> str:
    return str(review.get("fact_id") or _get_candidate(review).get("id") or "")


def get_cited_ids(review: Review) -> set[str]:
    cited_ids = {get_fact_id(review)}
    for field_name in ("referenced_memory_ids", "conflict_with"):
        if isinstance(memory_ids := review.get(field_name), list):
            cited_ids.update(map(str, memory_ids))
    return cited_ids - {""}


def get_sort_key(review: Review) -> tuple[float, datetime, str]:
    return _get_number(review, "impact"), _get_created_at(review), review["review_id"]


def is_open(review: Review) -> bool:
    return review.get("status", "pending") in OPEN_STATUSES


def build_client_view(review: Review, items: Mapping[str, Item], deleted_ids: set[str], cipher: Cipher) -> Review:
    """Return `review` as clients see it, given the `items` that it cites and the cited ids that are deleted."""
    item = items.get(get_fact_id(review))
    is_canonical = review.get("authority") == _CANONICAL_AUTHORITY
    can_contain_text = not is_canonical or "content" in _get_candidate(review)
    if can_contain_text and not deleted_ids.isdisjoint(get_cited_ids(review)):
        return redact_review(review)
    if not is_canonical:
        is_locked = item is not None and item.memory.is_locked
        return redact_review(review) | {"status": review.get("status")} if is_locked else review
    if not (is_open(review) and item and _is_up_to_date(review, item, cipher)):
        return redact_review(review)
    candidate = {} if item.memory.is_locked else _get_candidate(review)
    return review | {"candidate": candidate | {"id": item.memory.id, "content": policy.to_client_memory(item).content}}


def redact_review(review: Review) -> Review:
    """Return a copy without any field that can contain text. An open review becomes stale."""
    redacted = {name: value for name, value in review.items() if name in _TEXT_FREE_FIELDS}
    redacted["candidate"] = {"id": get_fact_id(review)}
    if is_open(review):
        redacted["status"] = STALE_STATUS
    return redacted


def build_closed_review(review: Review, decision: ReviewDecision, now: datetime) -> Review:
    resolution = {"status": _STATUS_BY_DECISION[decision], "decision": decision.value, "updated_at": now}
    return redact_review(review) | resolution


def parse_decision(name: str) -> ReviewDecision:
    if name not in ReviewDecision:
        raise FailedPreconditionError("Invalid review decision")
    return ReviewDecision(name)


def resolve_decision(decision: ReviewDecision, review: Review, current_veracity: float | None) -> ReviewDecision:
    """Replace TIMEOUT with ACCEPT or DROP. `current_veracity` overrides the stored veracity."""
    if decision is not ReviewDecision.TIMEOUT:
        return decision
    veracity = _get_number(review, "veracity") if current_veracity is None else current_veracity
    return ReviewDecision.ACCEPT if veracity >= MIN_VERACITY_TO_ACCEPT else ReviewDecision.DROP


def needs_owner_decision(review: Review, items: Mapping[str, Item]) -> bool:
    """Whether a timeout would accept `review` against one of `items` that the owner typed or confirmed."""
    conflicting_items = (item for memory_id, item in items.items() if memory_id != get_fact_id(review))
    is_protected = any(policy.is_current(item) and lifecycle.is_owner_asserted(item) for item in conflicting_items)
    return is_protected and resolve_decision(ReviewDecision.TIMEOUT, review, None) is ReviewDecision.ACCEPT


def build_candidate_item(uid: str, review: Review, now: datetime) -> Item:
    """Build the memory for a review of Omi's whose fact was never stored. Raises NotFoundError if it has no text."""
    content = _get_candidate(review).get("content")
    if not (isinstance(content, str) and content.strip()):
        raise NotFoundError(policy.MEMORY_NOT_FOUND)
    return intake.build_submitted_item(uid, Submission(content=content), Evidence(source_type="review"), now)


def accept_item(item: Item, now: datetime) -> None:
    """An accepted memory returns to Short-term. Only consolidation admits it to Long-term."""
    edits.retain_labels(item)
    edits.mark_confirmed(item)
    lifecycle.reset_to_short_term(item, now, is_pending=True)
    lifecycle.append_ledger_entry(item, "accepted", now)
    lifecycle.advance_updated_at(item, now)


def correct_item(item: Item, correction: Mapping[str, Any], now: datetime) -> None:
    """Raises FailedPreconditionError if `correction` has neither text nor `arg_changes`."""
    edits.edit_content(item, _compute_corrected_content(item, correction), now)
    lifecycle.require_size_limit(item)
    lifecycle.advance_updated_at(item, now)


def _compute_corrected_content(item: Item, correction: Mapping[str, Any]) -> str:
    replacement = correction.get("memory_text") or correction.get("content")
    if isinstance(replacement, str) and replacement.strip():
        return replacement.strip()
    changes = correction.get("arg_changes")
    if not isinstance(changes, dict) or not changes:
        raise FailedPreconditionError("A correction needs memory_text, content or arg_changes")
    content = item.memory.content
    for argument in item.assertion.arguments:
        change = changes.get(argument.slot)
        new_value = change.get("to") if isinstance(change, dict) else change
        if isinstance(new_value, str) and new_value.strip():
            content = content.replace(argument.value, new_value.strip())
    return content


def _is_up_to_date(review: Review, item: Item, cipher: Cipher) -> bool:
    """A merge or a lock also creates a revision, so an item with unchanged text that is still archived qualifies."""
    has_same_text = review.get("source_content_hash") == fingerprints.compute_text_key(cipher, item.memory.content)
    is_awaiting_review = has_same_text and lifecycle.is_archived(item) and not item.touched
    has_same_revision = item.revision == review.get("source_item_revision")
    return lifecycle.is_active(item) and (is_awaiting_review or has_same_revision)


def _get_candidate(review: Review) -> dict[str, Any]:
    candidate = review.get("candidate")
    return candidate if isinstance(candidate, dict) else {}


def _get_created_at(review: Review) -> datetime:
    try:
        return parse_time(review.get("created_at"))
    except ValueError:
        return EPOCH


def _get_number(review: Review, field_name: str) -> float:
    value = review.get(field_name)
    return value if isinstance(value, int | float) and math.isfinite(value) else 0
