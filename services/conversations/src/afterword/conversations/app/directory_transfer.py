"""Exports and restores folders and people, with every stored field."""

from collections import Counter
from collections.abc import AsyncIterator
from functools import partial

import msgspec

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.common.accounts import verbatim_rows
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Document, build_collection_query
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.domain.folders import find_system_folder
from afterword.conversations.storage import folder_members
from afterword.conversations.storage.legacy import directory

PAGE_SIZE = 100


async def export_rows(
    collection: str, _: ConversationDependencies, account: Account
) -> AsyncIterator[pb.ExportSectionResponse]:
    async for rows in account.iterate_pages(build_collection_query(account.root, collection), PAGE_SIZE):
        for row in rows:
            yield pb.ExportSectionResponse(records=[msgspec.json.encode(verbatim_rows.build_record(row))])


async def restore_rows(
    collection: str, dependencies: ConversationDependencies, account: Account, request: pb.RestoreSectionRequest
) -> pb.RestoreSectionResponse:
    """Skips a row that exists, and without `restore_deleted` one that the owner deleted."""
    documents = [verbatim_rows.require_storable_size(verbatim_rows.parse_record(record)) for record in request.records]
    if request.validate_only:
        return pb.RestoreSectionResponse()
    if collection == directory.FOLDERS_COLLECTION:
        for document in documents:
            while document.get("is_system") is True and await dependencies.accounts.run_transaction(
                account.owner, partial(_merge_system_folder_batch, document)
            ):
                pass

    async def apply_restore(tx: AccountTransaction) -> Counter[RestoreOutcome]:
        documents_by_id = {document["id"]: document for document in documents}
        paths = [tx.build_path(collection, document_id) for document_id in documents_by_id]
        tombstone_paths = [
            directory.build_tombstone_path(tx, collection, document_id) for document_id in documents_by_id
        ]
        stored = zip(await tx.get_many(paths), await tx.get_many(tombstone_paths), strict=True)
        outcomes: Counter[RestoreOutcome] = Counter()
        for path, document, (row, tombstone) in zip(paths, documents_by_id.values(), stored, strict=True):
            if row is None and tombstone and not request.restore_deleted:
                outcomes[RestoreOutcome.SKIPPED_DELETED] += 1
            elif row is None:
                tx.put(path, document)
                outcomes[RestoreOutcome.RESTORED] += 1
                if tombstone:
                    tx.delete(tombstone.path)
        return outcomes

    return build_restore_response(
        await dependencies.accounts.run_transaction(account.owner, apply_restore), len(documents)
    )


async def _merge_system_folder_batch(imported: Document, tx: AccountTransaction) -> bool:
    """Give the account's own system folder the id of its `imported` counterpart. Returns whether members remain.

    System folder ids differ between accounts, and the imported conversations refer to the imported id. Without this,
    an account that has been opened in an app would have two Work folders after an import.
    """
    folders = await directory.list_folders(tx)
    others = [folder for folder in folders if folder.id != imported["id"]]
    previous = find_system_folder(others, imported.get("category_mapping"))
    if previous is None:
        return False
    previous_id = previous.id
    if len(others) == len(folders):
        previous.id = imported["id"]
        directory.save_folder(tx, previous)
    is_empty = await folder_members.move_member_batch(tx, previous_id, imported["id"])
    if is_empty:
        tx.delete(tx.build_path(directory.FOLDERS_COLLECTION, previous_id))
    return not is_empty
