"""Creates memories from submissions, and from the facts extracted from a text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain

from afterword.api.common.v1.owner_pb2 import SURFACE_INTEGRATION, Owner, Surface
from afterword.api.memory.v1.item_pb2 import Citation, Item
from afterword.api.memory.v1.memory_pb2 import Evidence, Memory
from afterword.api.memory.v1.memory_service_pb2 import CaptureTextRequest, CreateMemoriesRequest, Submission
from afterword.common.accounts.transaction import Account
from afterword.common.codec import get_enum_names
from afterword.common.crypto import Cipher
from afterword.common.errors import ConflictError, InvalidArgumentError, UnavailableError
from afterword.common.rpc.withheld import record_withheld
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import (
    require_writes_enabled,
    run_batched_transactions,
    run_unit_of_work,
    split_into_batches,
)
from afterword.memory.domain import classification, fingerprints, intake, lifecycle, policy
from afterword.memory.storage import counters, memories
from afterword.memory.storage.errors import StorageUnavailableError
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork


@dataclass(frozen=True)
class CreationResult:
    stored: list[Memory]
    ignored: list[Memory]
    """File-scan noise, which is returned to the caller but not stored."""


async def create_memories(
    dependencies: MemoryDependencies, owner: Owner, request: CreateMemoriesRequest
) -> CreationResult:
    """Store each submission. One whose text is already stored returns the existing memory."""
    require_writes_enabled(dependencies)
    _validate_submissions(dependencies, request.memories)
    now = dependencies.accounts.clock()
    result = CreationResult(stored=[], ignored=[])
    drafts = []
    for index, submission in enumerate(request.memories):
        created_at = now + index * lifecycle.TIMESTAMP_RESOLUTION  # A later submission is newer.
        draft = _build_draft(owner, request, submission, created_at)
        if classification.is_file_scan_noise(submission):
            result.ignored.append(draft.memory)
        else:
            drafts.append(draft)
    if not drafts:
        await dependencies.accounts.open_account(owner)  # Checks the fence, since no transaction will.
    try:
        for batch in split_into_batches(drafts):
            result.stored.extend(await run_unit_of_work(dependencies, owner, partial(_upsert_submissions, batch)))
    except StorageUnavailableError as error:
        raise UnavailableError("Service temporarily unavailable") from error
    return result


async def capture_text(dependencies: MemoryDependencies, owner: Owner, request: CaptureTextRequest) -> list[Memory]:
    """Store the facts in `request.text`, and return those that `owner` may read.

    Idempotent: a retry adds no evidence, and does not recreate a fact that was deleted in between.
    """
    require_writes_enabled(dependencies)
    account = await dependencies.accounts.open_account(owner)
    cipher = account.cipher
    extraction = await dependencies.conversations.extract_text(account.background_owner, request.text)
    evidence = _build_evidence(owner, request)
    evidence.source_signal = request.text_source or "other"
    evidence.extractor_id = extraction.extractor
    source = request.source_id or request.text
    facts = list(filter(intake.is_storable_fact, extraction.facts))
    for fact in facts:  # The same fact from the same source gets the same evidence id.
        fact.id = "ev_" + cipher.compute_digest("evidence", owner.app_id, source, fact.content)[:32]
    citation = Citation(capture_key="text_" + cipher.compute_digest("capture", owner.app_id, source)[:32])
    captured_items: list[Item] = []

    async def apply_capture(unit_of_work: MemoryUnitOfWork) -> None:
        deleted_marks = await _find_deleted_marks(unit_of_work.tx, citation.capture_key)
        drafts = []
        for fact in facts:
            draft = intake.build_captured_item(owner.uid, cipher, fact, citation, evidence, unit_of_work.now)
            draft.memory.app_id = _get_app_id(owner)
            if deleted_marks.isdisjoint(draft.citations[0].marks):
                drafts.append(draft)
        captured_items[:] = await upsert_captured_items(unit_of_work, drafts)

    await run_batched_transactions(dependencies, partial(dependencies.accounts.run_transaction, owner), apply_capture)
    searchable_items = {item.memory.id: item for item in captured_items if policy.is_searchable(item)}
    readable_memories = [item.memory for item in searchable_items.values() if policy.can_access(owner, item)]
    record_withheld(len(searchable_items) - len(readable_memories))
    return readable_memories


async def upsert_captured_items(unit_of_work: MemoryUnitOfWork, drafts: Sequence[Item]) -> list[Item]:
    """Add each of `drafts`, or merge its evidence into the memory that has the same fact. Return one item for each."""
    cipher = unit_of_work.tx.cipher
    related_keys = [fingerprints.compute_related_topic_keys(cipher, draft) for draft in drafts]
    existing_items = await _find_by_content(unit_of_work, drafts)
    existing_items |= await unit_of_work.find_by_topic_key(chain.from_iterable(related_keys))
    items_by_key: defaultdict[str, list[Item]] = defaultdict(list)

    def index_item(item: Item) -> None:
        for key in _compute_index_keys(cipher, item):
            items_by_key[key].append(item)

    for item in filter(intake.is_merge_target, existing_items.values()):
        index_item(item)
    results = []
    for draft, topic_keys in zip(drafts, related_keys, strict=True):
        lookup_keys = [fingerprints.compute_text_key(cipher, draft.memory.content), *topic_keys]
        candidates = (candidate for key in lookup_keys for candidate in items_by_key[key])
        target = next((candidate for candidate in candidates if intake.is_same_fact(candidate, draft)), None)
        if target:
            intake.merge_evidence(target, draft, unit_of_work.now)
        else:
            target = unit_of_work.add_item(draft)
            index_item(target)
        results.append(target)
    return results


async def _upsert_submissions(drafts: Sequence[Item], unit_of_work: MemoryUnitOfWork) -> list[Memory]:
    tx = unit_of_work.tx
    existing_items = await _find_by_content(unit_of_work, drafts)
    items_by_text_key = {
        fingerprints.compute_text_key(tx.cipher, item.memory.content): item
        for item in sorted(existing_items.values(), key=policy.is_searchable)  # A searchable item takes precedence.
        if _can_reuse(tx.owner, item)
    }
    results = []
    for draft in drafts:
        text_key = fingerprints.compute_text_key(tx.cipher, draft.memory.content)
        if text_key in items_by_text_key:
            intake.apply_resubmission(items_by_text_key[text_key], draft, unit_of_work.now)
        else:
            items_by_text_key[text_key] = unit_of_work.add_item(draft)
        results.append(items_by_text_key[text_key].memory)
    return results


async def _find_by_content(unit_of_work: MemoryUnitOfWork, drafts: Sequence[Item]) -> dict[str, Item]:
    """Omi's rows are found by the id that Omi derives from the content, and Afterword's by their text key."""
    texts = [draft.memory.content for draft in drafts]
    legacy_items = await unit_of_work.get_items(map(fingerprints.compute_legacy_id, texts))
    return legacy_items | await unit_of_work.find_by_text(texts)


async def _find_deleted_marks(account: Account, capture_key: str) -> set[str]:
    tombstones = filter(lifecycle.is_deleted, await memories.list_items_citing(account, [capture_key]))
    citations = (citation for tombstone in tombstones for citation in tombstone.citations)
    return {mark for citation in citations for mark in fingerprints.get_wording_marks(citation)}


def _compute_index_keys(cipher: Cipher, item: Item) -> list[str]:
    keys = [fingerprints.compute_text_key(cipher, item.memory.content), fingerprints.compute_topic_key(cipher, item)]
    return list(filter(None, keys))


def _can_reuse(owner: Owner, item: Item) -> bool:
    """A repeated submission must not reveal a memory that is locked or inaccessible to `owner`."""
    return intake.is_merge_target(item) and not item.memory.is_locked and policy.can_access(owner, item)


def _validate_submissions(dependencies: MemoryDependencies, submissions: Sequence[Submission]) -> None:
    if not all(submission.content.strip() for submission in submissions):
        raise InvalidArgumentError(
            "content cannot be empty" if len(submissions) == 1 else "All memories must have non-empty content"
        )
    if import_count := sum(map(classification.is_import, submissions)):
        if dependencies.settings.memory_import_guard == "enforce":
            detail = {"error": "import_must_use_evidence_ingress", "use_endpoint": "/v3/memory-imports/batch"}
            raise ConflictError("Imports must be sent as artifacts", detail=detail)
        counters.unguarded_imports.add(import_count)


def _build_draft(owner: Owner, request: CreateMemoriesRequest, submission: Submission, now: datetime) -> Item:
    if request.choose_category and not submission.category:
        submission.category = classification.infer_category(submission.content.strip())
    draft = intake.build_submitted_item(owner.uid, submission, _build_evidence(owner, submission), now)
    draft.memory.manually_added |= request.manually_added
    draft.memory.app_id = _get_app_id(owner)
    return draft


def _build_evidence(owner: Owner, source: Submission | CaptureTextRequest) -> Evidence:
    evidence = Evidence(
        source_id=source.source_id,
        source_type=get_enum_names(Surface.DESCRIPTOR)[owner.surface],
        source_signal="submission",
        artifact_ref=source.artifact_ref,
        capture_confidence=1,
        client_device_id=owner.device_id,
    )
    if source.source_url:
        evidence.artifact_ref["source_url"] = source.source_url
    return evidence


def _get_app_id(owner: Owner) -> str:
    return owner.app_id if owner.surface == SURFACE_INTEGRATION else ""
