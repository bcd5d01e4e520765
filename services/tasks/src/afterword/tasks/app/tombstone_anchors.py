"""Locates deleted tasks that were captured without an anchor, by Omi or format 1, in their transcripts.

Their tombstones and erased Candidates hold only keyed terms, which match neither a reworded item nor an item in
another account. An anchor matches both.
"""

import asyncio
from collections.abc import Sequence
from functools import cache, partial

from afterword.api.common.v1.anchor_pb2 import Anchor, SourceSegment
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.candidate_pb2 import Candidate, Capture
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.sync.anchors import Statement, locate_statements
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain import evidence, lineage
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import candidates, tombstones
from afterword.tasks.storage.tombstones import Tombstone

type _Deletion = Tombstone | Candidate


async def anchor_account_deletions(dependencies: TaskDependencies, owner: Owner) -> None:
    """Anchor every unanchored deletion of the account. An export, which omits the keyed terms, calls this first."""
    account = await dependencies.accounts.open_account(owner)
    all_tombstones = await tombstones.list_tombstones(account)
    conversation_ids = {tombstone.conversation_id for tombstone in all_tombstones if tombstone.is_unanchored}
    cached_candidates = await dependencies.candidate_cache.get(account)
    unanchored_candidates = filter(lineage.is_unanchored_deletion, cached_candidates.list_all_records())
    conversation_ids.update(filter(None, map(lineage.get_origin_conversation_id, unanchored_candidates)))
    for conversation_id in conversation_ids:
        await anchor_conversation_deletions(dependencies, owner, conversation_id)


async def anchor_conversation_deletions(dependencies: TaskDependencies, owner: Owner, conversation_id: str) -> None:
    account = await dependencies.accounts.open_account(owner)
    deletions = await _list_unanchored_deletions(dependencies, account, conversation_id)
    if not deletions:
        return
    segments = await dependencies.conversations.list_segments(account.background_owner, conversation_id)
    anchors = await asyncio.to_thread(locate_terms, account, list(map(_get_terms, deletions)), segments)
    located = [(deletion, anchor) for deletion, anchor in zip(deletions, anchors, strict=True) if anchor.word_ids]

    async def apply_anchors(tx: AccountTransaction, batch: Sequence[tuple[_Deletion, Anchor]]) -> None:
        for deletion, anchor in batch:
            await _save_anchor(tx, conversation_id, deletion, anchor)

    await run_batched_transactions(partial(dependencies.accounts.run_transaction, owner), located, apply_anchors)


def locate_terms(
    account: Account, term_sets: Sequence[frozenset[str]], segments: Sequence[SourceSegment]
) -> list[Anchor]:
    """Return an anchor for each set of keyed terms, empty unless one of `segments` holds more than half of it."""
    digest_word = cache(partial(tombstones.digest_terms, account))
    terms_by_segment = [frozenset[str]().union(*map(digest_word, segment.text.split())) for segment in segments]
    anchors = []
    for terms in term_sets:
        shared_counts = [len(terms & segment_terms) for segment_terms in terms_by_segment]
        max_shared_count = max(shared_counts, default=0)
        if 2 * max_shared_count <= len(terms):
            anchors.append(Anchor())
            continue
        segment = segments[shared_counts.index(max_shared_count)]
        words = [word for word in segment.text.split() if digest_word(word) & terms]
        anchors += locate_statements([segment], [Statement(" ".join(words), [segment.id])])
    return anchors


async def _list_unanchored_deletions(
    dependencies: TaskDependencies, account: Account, conversation_id: str
) -> list[_Deletion]:
    cached_candidates = await dependencies.candidate_cache.get(account)
    citing_candidates = cached_candidates.list_records(candidates.build_conversation_group(conversation_id))
    conversation_tombstones = await tombstones.list_by_conversations(account, [conversation_id])
    return [
        *(tombstone for tombstone in conversation_tombstones if tombstone.is_unanchored),
        *filter(lineage.is_unanchored_deletion, citing_candidates),
    ]


def _get_terms(deletion: _Deletion) -> frozenset[str]:
    return deletion.terms if isinstance(deletion, Tombstone) else frozenset(deletion.deletion.terms)


async def _save_anchor(tx: AccountTransaction, conversation_id: str, deletion: _Deletion, anchor: Anchor) -> None:
    """No effect if `deletion` has changed since it was read."""
    if isinstance(deletion, Tombstone):
        row = await tx.get(deletion.path)
        if row and tombstones.decode_tombstone(row) == deletion:
            tombstones.set_anchor(tx, deletion, anchor)
    elif await candidates.get_candidate(tx, deletion.candidate_id) == deletion:
        capture = Capture(evidence=evidence.build_conversation_ref(conversation_id, [anchor.segment_id]), anchor=anchor)
        candidates.save_candidate(tx, replace_fields(deletion, captures=[*deletion.captures, capture]))
