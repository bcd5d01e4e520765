"""The `candidates` collection, with its idempotency aliases and identity claims."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_STATUS_PENDING, CANDIDATE_STATUS_UNSPECIFIED, Candidate
from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.errors import MalformedValueError
from afterword.common.hashing import compute_hashed_id
from afterword.common.store import Document, Index, Row
from afterword.tasks.domain import candidate as rules
from afterword.tasks.domain import evidence, staged
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.numbers import drop_non_finite
from afterword.tasks.storage import tombstones
from afterword.tasks.storage.collection_cache import CollectionCache, CollectionLayout
from afterword.tasks.storage.metrics import record_malformed_row
from afterword.tasks.storage.queries import get_rows_among
from afterword.tasks.storage.validation import has_violations

type CandidateCache = AccountCache[CollectionCache[Candidate]]

COLLECTION = "candidates"
ALIASES = "candidate_idempotency_aliases"
IDENTITY_CLAIMS = "candidate_pending_claims"
BY_TARGET = Index(COLLECTION, equal=("task_id",))
BY_TARGETS = Index(COLLECTION, among="task_id")
BY_RESULTS = Index(COLLECTION, among="result_task_id")
_FIELD_NAMES = set(Candidate.DESCRIPTOR.fields_by_name)


class _ClaimPaths(NamedTuple):
    keyed: str
    legacy: str
    """Omi's path. It is never written, since its unkeyed id would confirm a guess of the description."""


def build_status_group(generation: int, status: int = CANDIDATE_STATUS_UNSPECIFIED) -> Hashable:
    """The cache group of unlocked Candidates with `status`, or with any status if it is unspecified."""
    return generation, status


def build_conversation_group(conversation_id: str) -> Hashable:
    """The cache group of the Candidates, of any generation, that cite `conversation_id`."""
    return "conversation", conversation_id


def build_item_group(item_id: str) -> Hashable:
    """The cache group of the Candidate that holds a capture of the extracted item `item_id`."""
    return "item", item_id


def build_pending_staged_group(generation: int) -> Hashable:
    return "staged", generation


def build_staged_row_group(generation: int, row_id: str) -> Hashable:
    """The cache group of the Candidates that represent the staged row `row_id`."""
    return "row", generation, row_id


def build_paths_for_key(account: Account, generation: int, idempotency_key: str) -> list[str]:
    """Return the paths of the Candidate and the alias that `idempotency_key` creates."""
    return [
        account.build_path(COLLECTION, rules.compute_candidate_id(account.uid, generation, idempotency_key)),
        account.build_path(ALIASES, rules.compute_alias_id(account.uid, generation, idempotency_key)),
    ]


def decode_candidate(row: Row) -> Candidate | None:
    """Return None if `row` has an unknown field or is not a valid Candidate."""
    candidate = _try_decode(row.data) or _try_decode(drop_non_finite(row.data))
    if candidate is not None:
        candidate.candidate_id = row.id
        candidate.status = candidate.status or CANDIDATE_STATUS_PENDING
        if row.data.keys() <= _FIELD_NAMES and _is_valid(candidate):
            rules.fill_defaults(candidate)
            return candidate
    record_malformed_row(COLLECTION)
    return None


async def get_candidates(account: Account, candidate_ids: Sequence[str]) -> list[Candidate | None]:
    """Return one result for each of `candidate_ids`: None for a missing or malformed row."""
    rows = await account.get_many([account.build_path(COLLECTION, candidate_id) for candidate_id in candidate_ids])
    return [decode_candidate(row) if row else None for row in rows]


async def get_candidate(account: Account, candidate_id: str) -> Candidate | None:
    [candidate] = await get_candidates(account, [candidate_id])
    return candidate


async def list_targeting_task(account: Account, task_id: str) -> list[Candidate]:
    """Return the Candidates, of any status, that propose a change to `task_id`."""
    rows = await account.scan(BY_TARGET.build_query(account.root, task_id))
    return list(filter(None, map(decode_candidate, rows)))


async def list_linked_to_tasks(account: Account, task_ids: Sequence[str]) -> list[Candidate]:
    """Return the Candidates whose result or target is one of `task_ids`."""
    result_rows = await get_rows_among(account, BY_RESULTS, task_ids)
    target_rows = await get_rows_among(account, BY_TARGETS, task_ids)
    rows_by_id = {row.id: row for row in (*result_rows, *target_rows)}
    return list(filter(None, map(decode_candidate, rows_by_id.values())))


def list_citing_conversations(cache: CollectionCache[Candidate], conversation_ids: Iterable[str]) -> list[Candidate]:
    """Return each cached Candidate, of any generation, that cites one of `conversation_ids`."""
    groups = map(build_conversation_group, conversation_ids)
    candidates_by_id = {
        candidate.candidate_id: candidate for group in groups for candidate in cache.list_records(group)
    }
    return list(candidates_by_id.values())


def save_candidate(tx: AccountTransaction, candidate: Candidate) -> None:
    """An erased Candidate is stored without fingerprints, which are unkeyed hashes of the description."""
    if rules.is_erased(candidate):
        captures = [replace_fields(capture, fingerprint="") for capture in candidate.captures]
        candidate = replace_fields(candidate, captures=captures)
    tx.put(tx.build_path(COLLECTION, candidate.candidate_id), storage_codec.encode(candidate))


async def delete_candidate(tx: AccountTransaction, candidate: Candidate, reason: tombstones.DeletionReason) -> None:
    await release_identity(tx, candidate)
    tombstones.delete_with_tombstone(tx, tx.build_path(COLLECTION, candidate.candidate_id), reason)


async def get_identity_claimant(account: Account, proposal: Candidate) -> Candidate | None:
    """Return the Candidate that most recently claimed the identity of `proposal`."""
    claims = await account.get_many(_build_claim_paths(account, proposal))
    claim = next(filter(None, claims), None)
    return await get_candidate(account, str(claim.data.get("candidate_id"))) if claim else None


def claim_identity(tx: AccountTransaction, candidate: Candidate) -> None:
    claim = {
        "candidate_id": candidate.candidate_id,
        "account_generation": candidate.account_generation,
        "semantic_version": rules.IDENTITY_VERSION,
        "last_seen_at": tx.now,
    }
    tx.put(_build_claim_paths(tx, candidate).keyed, claim)


async def release_identity(tx: AccountTransaction, candidate: Candidate) -> None:
    """Delete the identity claims that `candidate` holds."""
    if not rules.is_task_creation(candidate):
        return
    for claim in await tx.get_many(_build_claim_paths(tx, candidate)):
        if claim and claim.data.get("candidate_id") == candidate.candidate_id:
            tx.delete(claim.path)


def _build_claim_paths(account: Account, candidate: Candidate) -> _ClaimPaths:
    identity = rules.compute_identity(candidate)
    legacy_id = compute_hashed_id("pending", account.uid, candidate.account_generation, identity)
    keyed_id = compute_hashed_id("pending", account.cipher.compute_digest("task identity", legacy_id))
    return _ClaimPaths(account.build_path(IDENTITY_CLAIMS, keyed_id), account.build_path(IDENTITY_CLAIMS, legacy_id))


def _try_decode(document: Document) -> Candidate | None:
    try:
        return storage_codec.decode(Candidate, document)
    except MalformedValueError:
        return None


def _is_valid(candidate: Candidate) -> bool:
    return (
        _has_consistent_resolution(candidate)
        and is_stable_id(candidate.candidate_id)
        and is_stable_id(candidate.idempotency_key)
        and candidate.HasField("created_at")
        and not rules.find_validation_error(candidate)
        and not has_violations(candidate, ["evidence_refs"])
    )


def _has_consistent_resolution(candidate: Candidate) -> bool:
    result_id = candidate.result_workstream_id if rules.is_workstream_proposal(candidate) else candidate.result_task_id
    if rules.is_pending(candidate):
        return not (candidate.HasField("resolved_at") or candidate.resolution_reason or result_id)
    return candidate.HasField("resolved_at") and (bool(result_id) or not rules.is_accepted(candidate))


def _build_sort_key(candidate: Candidate) -> tuple[int, str]:
    """Newest first."""
    return -candidate.created_at.ToMicroseconds(), candidate.candidate_id


def _list_groups(candidate: Candidate) -> Iterator[Hashable]:
    generation = candidate.account_generation
    targets_deleted_task = rules.is_erased(candidate) and rules.is_pending(candidate)
    if not candidate.is_locked and not targets_deleted_task:
        yield build_status_group(generation)
        yield build_status_group(generation, candidate.status)
        if rules.is_pending(candidate) and staged.is_staged(candidate):
            yield build_pending_staged_group(generation)
    for capture in candidate.captures:
        yield build_item_group(capture.item_id)
    for row_id in staged.list_row_ids(candidate):
        yield build_staged_row_group(generation, row_id)
    for conversation_id, _ in evidence.list_citations(rules.list_all_evidence(candidate)):
        yield build_conversation_group(conversation_id)


LAYOUT = CollectionLayout(COLLECTION, decode_candidate, _build_sort_key, _list_groups)
