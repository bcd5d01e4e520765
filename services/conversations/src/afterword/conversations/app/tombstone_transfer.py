"""The `conversation_tombstones` section of an export: ids and lineage of deleted and replaced conversations."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from afterword.api.common.v1.account_data_service_pb2 import (
    ExportSectionResponse,
    RestoreSectionRequest,
    RestoreSectionResponse,
)
from afterword.api.conversations.v1.workings_pb2 import Descent
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response, parse_records_on_thread
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import rest_codec
from afterword.common.errors import MalformedValueError
from afterword.common.store import Row, build_collection_query
from afterword.common.store.batching import commit_in_batches
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.export_format import DECODE_ERRORS, require_document_id
from afterword.conversations.app.persistence import stage_document
from afterword.conversations.domain.export_state import decode_descents
from afterword.conversations.storage import imports, tombstones
from afterword.conversations.storage.overflow import DocumentDraft, save_draft

PAGE_SIZE = 50
MAX_RESULT_IDS = 1000
type UserId = Annotated[str, msgspec.Meta(min_length=1, max_length=1500)]


class ExportedTombstone(msgspec.Struct, omit_defaults=True):
    id: str
    state: Literal["replaced", "deleted", "retracted"]
    result_ids: Annotated[list[str], msgspec.Meta(max_length=MAX_RESULT_IDS)] = []
    descents: list[dict[str, Any]] = []
    user_ids: Annotated[list[UserId], msgspec.Meta(max_length=imports.MAX_USER_IDS + 1)] = []
    """If `id` derives from a `client_session_id`, it does so under one of these."""


async def export_tombstones(
    dependencies: ConversationDependencies, account: Account
) -> AsyncIterator[ExportSectionResponse]:
    user_ids = [*await imports.get_origin_user_ids(account), account.uid]
    async for page in account.iterate_pages(build_collection_query(account.root, tombstones.COLLECTION), PAGE_SIZE):
        for row in page:
            if not tombstones.is_never_stored(row):
                yield await _export_tombstone(dependencies, account, row, user_ids)


async def restore_tombstones(
    dependencies: ConversationDependencies, account: Account, request: RestoreSectionRequest
) -> RestoreSectionResponse:
    """Skips an id that has a row or a tombstone, so an import never deletes a conversation."""
    parsed = await parse_records_on_thread(
        request.records, _parse_tombstone, lambda index: f"Conversation tombstone {index} cannot be read", DECODE_ERRORS
    )
    if request.validate_only:
        return RestoreSectionResponse()
    drafts = {
        tombstone.id: await _stage_tombstone(dependencies, account, tombstone, descents)
        for tombstone, descents in parsed
    }
    user_ids = {user_id for tombstone, _ in parsed for user_id in tombstone.user_ids}
    await dependencies.accounts.run_transaction(account.owner, lambda tx: imports.add_origin_user_ids(tx, user_ids))
    outcomes: Counter[RestoreOutcome] = Counter()

    async def apply_batch(conversation_ids: Sequence[str], tx: AccountTransaction) -> int:
        stored_rows = await tombstones.list_conversation_rows(tx, conversation_ids)
        unused_ids = [row_id for row_id, rows in zip(conversation_ids, stored_rows, strict=True) if rows.is_unused]
        for conversation_id in unused_ids:
            save_draft(tx, drafts[conversation_id])
        return len(unused_ids)

    async def commit_batch(conversation_ids: Sequence[str]) -> None:
        restored_count = await dependencies.accounts.run_transaction(
            account.owner, partial(apply_batch, conversation_ids)
        )
        outcomes[RestoreOutcome.RESTORED] += restored_count

    await commit_in_batches(list(drafts), commit_batch, PAGE_SIZE)
    return build_restore_response(outcomes, len(parsed))


async def _export_tombstone(
    dependencies: ConversationDependencies, account: Account, row: Row, user_ids: list[str]
) -> ExportSectionResponse:
    tombstone = ExportedTombstone(row.id, row.data["state"], row.data.get("result_ids", []), user_ids=user_ids)
    try:
        lineage = await tombstones.load_lineage(account, dependencies.overflow, row)
    except MalformedValueError:
        return ExportSectionResponse(records=[msgspec.json.encode(tombstone)], unreadable=1)
    tombstone.descents = [rest_codec.encode(descent) for descent in lineage.workings.descents]
    return ExportSectionResponse(records=[msgspec.json.encode(tombstone)])


def _parse_tombstone(record: bytes) -> tuple[ExportedTombstone, list[Descent]]:
    tombstone = msgspec.json.decode(record, type=ExportedTombstone)
    descents = decode_descents(tombstone.descents)
    for conversation_id in (tombstone.id, *tombstone.result_ids, *(descent.conversation_id for descent in descents)):
        require_document_id(conversation_id)
    if (tombstone.state == tombstones.REPLACED) != bool(tombstone.result_ids):
        raise ValueError("result_ids must be set if and only if state is 'replaced'")
    return tombstone, descents


async def _stage_tombstone(
    dependencies: ConversationDependencies, account: Account, tombstone: ExportedTombstone, descents: list[Descent]
) -> DocumentDraft:
    if tombstone.state == tombstones.REPLACED:
        data = tombstones.encode_replaced(tombstone.result_ids)
    else:
        data = tombstones.encode_imported(account, tombstone.state, descents)
    return await stage_document(dependencies, account, tombstones.build_tombstone_path(account, tombstone.id), data)
