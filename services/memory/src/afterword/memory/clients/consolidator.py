"""Requests consolidation decisions from the language model, and validates them against the items."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from afterword.api.memory.v1.item_pb2 import Argument, Assertion, Item
from afterword.common.clock import to_datetime
from afterword.common.errors import MalformedValueError
from afterword.common.ml.language_model import LanguageModel
from afterword.common.ml.search import extract_query_terms, extract_terms
from afterword.memory.domain import assertions, lifecycle
from afterword.memory.domain.consolidation import Decision, Route

BATCH_SIZE = 20
MAX_CANDIDATES = 8
MAX_ATTEMPTS = 3
MAX_TEXT_LENGTH = 2000
MAX_SLOT_LENGTH = 64
INSTRUCTIONS = """\
You keep one person's long-term memory. Give exactly one decision for each of the items, by its id.

route: `promote` a lasting fact about the person, their work or their relationships; `archive` what is true but \
passing or already known; `review` what conflicts with a candidate when you cannot tell which holds; `reject` noise.
reconciliation: `create` if no candidate bears on it; `keep_both` if a candidate is related and both are true (a dog \
and a cat; the person's town and a cousin's); `replace` if it makes the target untrue; `merge` if it says all that \
the target says and more; `duplicate` if the target already says it. The last three need a target_id from the item's \
own candidates, and a duplicate is never promoted.
To promote, give the fact's subject (`user` for the person), a predicate in lower snake case such as `live_in`, and \
its arguments, each in words taken from the item's text."""


class Part(BaseModel):
    slot: str
    value: str
    entity_type: Literal["person", "place", "organization", "thing", "concept"]


class Proposal(BaseModel):
    id: str
    route: Literal["promote", "archive", "review", "reject"]
    reconciliation: Literal["create", "keep_both", "replace", "merge", "duplicate"]
    target_id: str | None
    subject: str
    predicate: str
    arguments: list[Part]


class Consolidation(BaseModel):
    decisions: list[Proposal]


async def request_decisions(
    model: LanguageModel, items: Sequence[Item], candidates_by_id: Mapping[str, Sequence[Item]]
) -> dict[str, Decision]:
    """Return decisions by memory id. The built-in rules decide for an item that has none. Raises ModelFailedError.

    `candidates_by_id` holds the similar Long-term memories of each item. After MAX_ATTEMPTS invalid responses, the
    items that the owner has not modified are routed to review.
    """
    prompt_items = [
        _describe_item(item) | {"candidates": list(map(_describe_item, candidates_by_id[item.memory.id]))}
        for item in items
    ]
    for _ in range(MAX_ATTEMPTS):
        response = await model.request_completion(Consolidation, INSTRUCTIONS, {"items": prompt_items})
        try:
            return _parse_response(response, items, candidates_by_id)
        except MalformedValueError:
            continue
    return {item.memory.id: Decision(Route.REVIEW) for item in items if not lifecycle.is_owner_modified(item)}


def _describe_item(item: Item) -> dict[str, Any]:
    return {
        "id": item.memory.id,
        "text": item.memory.content[:MAX_TEXT_LENGTH],
        "said_at": to_datetime(item.asserted_at),
        "subject": item.assertion.subject,
    }


def _parse_response(
    response: Consolidation, items: Sequence[Item], candidates_by_id: Mapping[str, Sequence[Item]]
) -> dict[str, Decision]:
    items_by_id = {item.memory.id: item for item in items}
    if sorted(proposal.id for proposal in response.decisions) != sorted(items_by_id):
        raise MalformedValueError("an item id is missing, repeated or unknown")
    decisions = {
        proposal.id: _parse_proposal(proposal, items_by_id[proposal.id], candidates_by_id[proposal.id])
        for proposal in response.decisions
    }
    promotions = (decision for decision in decisions.values() if decision.route is Route.PROMOTE)
    superseded_ids = [memory_id for decision in promotions for memory_id in decision.conflicting_ids]
    if len(superseded_ids) != len(set(superseded_ids)):
        raise MalformedValueError("two decisions supersede the same memory")
    # The model may promote a memory that the owner modified, but may not hide it.
    return {
        memory_id: decision
        for memory_id, decision in decisions.items()
        if decision.route is Route.PROMOTE or not lifecycle.is_owner_modified(items_by_id[memory_id])
    }


def _parse_proposal(proposal: Proposal, item: Item, candidates: Sequence[Item]) -> Decision:
    route = Route(proposal.route)
    target = next((candidate for candidate in candidates if candidate.memory.id == proposal.target_id), None)
    if proposal.reconciliation in ("create", "keep_both"):
        if route is Route.PROMOTE:
            return Decision(route, assertion=_parse_assertion(proposal, item))
        return Decision(route, (target.memory.id,) if target and route is Route.REVIEW else ())
    if target is None:
        raise MalformedValueError("target_id is not one of the item's candidates")
    if proposal.reconciliation == "duplicate":
        if route is Route.PROMOTE:
            raise MalformedValueError("a duplicate cannot be promoted")
        return Decision(Route.ARCHIVE, duplicate_of=target.memory.id)
    if route is not Route.PROMOTE:
        return Decision(route, (target.memory.id,))
    assertion = _parse_assertion(proposal, item)
    if not _is_compatible_subject(target, assertion.subject):
        raise MalformedValueError("the superseded memory has a different subject")
    if to_datetime(target.asserted_at) > to_datetime(item.asserted_at):
        raise MalformedValueError("the superseded memory is newer than the item")
    return Decision(route, (target.memory.id,), assertion=assertion)


def _parse_assertion(proposal: Proposal, item: Item) -> Assertion:
    """A complete assertion from extraction is kept, so that later facts are compared with the same predicates."""
    if not _is_compatible_subject(item, proposal.subject):
        raise MalformedValueError("subject differs from the extracted subject")
    if assertions.is_complete(item.assertion):
        return item.assertion
    arguments = [
        Argument(slot=part.slot[:MAX_SLOT_LENGTH], value=part.value, entity_type=part.entity_type)
        for part in proposal.arguments
    ]
    assertion = Assertion(subject=proposal.subject, predicate=proposal.predicate, arguments=arguments)
    content_terms = {assertions.OWNER_SUBJECT, *extract_terms(item.memory.content)}
    phrases = [assertion.subject, *(argument.value for argument in assertion.arguments)]
    is_grounded = all(content_terms.issuperset(extract_query_terms(phrase)) for phrase in phrases)
    if not (assertions.is_complete(assertion) and is_grounded):
        raise MalformedValueError("the assertion is incomplete, or has terms that the content lacks")
    return assertion


def _is_compatible_subject(item: Item, subject: str) -> bool:
    return item.assertion.subject.casefold() in ("", subject.casefold())
