"""Decides the route of a memory and applies it. This is the only module that admits a memory to Long-term."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from afterword.api.memory.v1.item_pb2 import AdmissionReceipt, Argument, Assertion, Item
from afterword.common.crypto import Cipher
from afterword.memory.domain import assertions, comparison, fingerprints, intake, lifecycle, policy, recurrence

MIN_EXPIRY_PROMOTION_CONFIDENCE = 0.5
MAX_NOTE_LENGTH = 120


class Route(StrEnum):
    PROMOTE = "promote"
    ARCHIVE = "archive"
    REVIEW = "review"
    REJECT = "reject"
    KEEP = "keep"


class Outcome(StrEnum):
    """The values are metric labels. Those of the archiving routes are also ledger actions."""

    PROMOTED = "promoted"
    ARCHIVED = "archived"
    SENT_TO_REVIEW = lifecycle.REVIEW_ACTION
    DISCARDED = "discarded"
    SUPERSEDED = "superseded"
    KEPT = "kept"
    DEFERRED = "waiting"
    """Not routed, because extraction was unavailable."""


_OUTCOME_BY_ARCHIVING_ROUTE = {
    Route.ARCHIVE: Outcome.ARCHIVED,
    Route.REVIEW: Outcome.SENT_TO_REVIEW,
    Route.REJECT: Outcome.DISCARDED,
}


@dataclass(frozen=True)
class Decision:
    route: Route
    conflicting_ids: tuple[str, ...] = ()
    """The memories that the item supersedes or, with Route.REVIEW, conflicts with."""
    superseded_by: str = ""
    duplicate_of: str = ""
    assertion: Assertion | None = None


def is_comparable(item: Item) -> bool:
    """Whether other memories of the same topic are compared with `item`."""
    return policy.is_current(item) and not item.parent_id and (item.unresolved or not lifecycle.is_archived(item))


def decide_route(item: Item, same_topic: Sequence[Item], now: datetime) -> Decision:
    """Apply the built-in rules. `same_topic` holds the other comparable memories with a topic related to `item`."""
    is_owner_modified = lifecycle.is_owner_modified(item)
    if not policy.is_searchable(item):
        should_archive = lifecycle.is_expired(item, now) and not (item.memory.is_locked or is_owner_modified)
        return Decision(Route.ARCHIVE if should_archive else Route.KEEP)
    first_mention = None if is_owner_modified else recurrence.find_first_mention(item, same_topic)
    if first_mention:
        return Decision(Route.ARCHIVE, duplicate_of=first_mention.memory.id)
    for other in same_topic:
        if _is_trusted(other) and not _needs_owner_review(other, [item]) and _can_supersede(other, item):
            return Decision(Route.KEEP, superseded_by=other.memory.id)
    conflicting_items = [other for other in same_topic if _can_supersede(item, other)]
    conflicting_ids = tuple(other.memory.id for other in conflicting_items)
    if conflicting_items and (not _is_trusted(item) or _needs_owner_review(item, conflicting_items)):
        return Decision(Route.REVIEW, conflicting_ids)
    route = _choose_layer_route(item, now)
    return Decision(route) if route is Route.ARCHIVE else Decision(route, conflicting_ids)


def reconcile_decisions(
    item: Item, rule_decision: Decision, model_decision: Decision | None, items: Mapping[str, Item]
) -> Decision:
    """Prefer `model_decision`, unless the rules found a newer fact or a memory that it refers to has changed.

    The model cannot make `item` supersede what the owner asserted, or what `comparison.can_model_supersede` excludes.
    """
    rule_conflicts = [items[memory_id] for memory_id in rule_decision.conflicting_ids]
    if model_decision is None or rule_decision.superseded_by or _needs_owner_review(item, rule_conflicts):
        return rule_decision
    target_ids = filter(None, (*model_decision.conflicting_ids, model_decision.duplicate_of))
    if not all(target_id in items and policy.is_searchable(items[target_id]) for target_id in target_ids):
        return rule_decision
    if model_decision.route is not Route.PROMOTE:
        return model_decision
    targets = [items[memory_id] for memory_id in model_decision.conflicting_ids]
    targets = [target for target in targets if comparison.can_model_supersede(item, target)]
    if rule_decision.route is Route.PROMOTE:
        targets += rule_conflicts
    route = Route.REVIEW if _needs_owner_review(item, targets) else Route.PROMOTE
    conflicting_ids = tuple(dict.fromkeys(target.memory.id for target in targets))
    return replace(model_decision, route=route, conflicting_ids=conflicting_ids)


def apply_decision(item: Item, decision: Decision, items: Mapping[str, Item], cipher: Cipher, now: datetime) -> Outcome:
    """Modify `item`, and those of `items` that `decision` refers to."""
    item.unsettled = False
    if decision.superseded_by:
        lifecycle.supersede_item(item, items[decision.superseded_by], now)
        return Outcome.SUPERSEDED
    if decision.duplicate_of:
        intake.merge_evidence(items[decision.duplicate_of], item, now)
        item.parent_id = decision.duplicate_of
    if outcome := _OUTCOME_BY_ARCHIVING_ROUTE.get(decision.route):
        lifecycle.archive_item(item, outcome.value, now, is_hidden=decision.route is Route.REJECT)
        return outcome
    for conflicting_id in decision.conflicting_ids:
        lifecycle.supersede_item(items[conflicting_id], item, now)
    if decision.route is Route.PROMOTE:
        _admit_to_long_term(item, decision, cipher, now)
        return Outcome.PROMOTED
    if lifecycle.is_expired(item, now):
        item.expires_at.FromDatetime(now + lifecycle.SHORT_TERM_TTL)
    return Outcome.KEPT


def _choose_layer_route(item: Item, now: datetime) -> Route:
    if not lifecycle.is_short_term(item) or policy.is_restricted(item):
        return Route.KEEP
    if assertions.is_complete(item.assertion) and _is_trusted(item) and not item.unresolved:
        return Route.PROMOTE
    if not lifecycle.is_expired(item, now):
        return Route.KEEP
    is_confident = not item.confidence or item.confidence >= MIN_EXPIRY_PROMOTION_CONFIDENCE
    is_durable = lifecycle.is_owner_modified(item) or (is_confident and not item.unresolved)
    return Route.PROMOTE if is_durable else Route.ARCHIVE


def _admit_to_long_term(item: Item, decision: Decision, cipher: Cipher, now: datetime) -> None:
    if decision.assertion:
        item.assertion.CopyFrom(decision.assertion)
    if not assertions.is_complete(item.assertion):  # No rule parsed the content, so the graph shows it as a note.
        note = Argument(slot="note", value=item.memory.content[:MAX_NOTE_LENGTH], entity_type="concept")
        item.assertion.CopyFrom(
            Assertion(subject=assertions.OWNER_SUBJECT, predicate="noted", arguments=[note], partial=True)
        )
    replacements = (entry for entry in item.ledger if entry.action == "replaced")
    receipt = AdmissionReceipt(
        basis="consolidation",
        item_revision=item.revision + 1,
        content_hash=fingerprints.compute_text_key(cipher, item.memory.content),
        evidence_ids=[evidence.evidence_id for evidence in item.memory.evidence],
        graph_plan_hash=cipher.compute_digest("graph plan", item.assertion.SerializeToString().hex())[:32],
        superseded_ids=[memory_id for entry in replacements for memory_id in entry.memory_ids],
    )
    lifecycle.promote_item(item, receipt, now)


def _is_trusted(item: Item) -> bool:
    """Whether `item` may supersede another memory without a review."""
    is_confident = item.confidence >= lifecycle.MIN_TRUSTED_CONFIDENCE
    is_established = lifecycle.is_owner_modified(item) or not lifecycle.is_short_term(item)
    return (is_confident or is_established) and not item.memory.is_locked


def _needs_owner_review(item: Item, conflicting_items: Sequence[Item]) -> bool:
    """Whether `item` was captured, and the owner typed or confirmed one of `conflicting_items`."""
    return not lifecycle.is_owner_asserted(item) and any(map(lifecycle.is_owner_asserted, conflicting_items))


def _can_supersede(item: Item, other: Item) -> bool:
    """With equal timestamps, the item that states a change is the newer one."""
    time_difference = item.asserted_at.ToMicroseconds() - other.asserted_at.ToMicroseconds()
    is_newer = time_difference > 0 or (time_difference == 0 and item.assertion.changed and not other.assertion.changed)
    return is_newer and not item.unresolved and comparison.can_supersede(item, other)
