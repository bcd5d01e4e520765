"""The `folders` and `people` collections, in Omi's layout, and the tombstones of their deleted rows."""

from collections.abc import Iterable

from afterword.api.conversations.v1.directory_service_pb2 import Folder, Person
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Document, Row, build_collection_query
from afterword.conversations.domain.aggregate import ConversationAggregate

FOLDERS_COLLECTION = "folders"
PEOPLE_COLLECTION = "people"
TOMBSTONES_COLLECTION = "directory_tombstones"
_PERSON_FIELDS = tuple(Person.DESCRIPTOR.fields_by_name)
"""Excludes Omi's large `speaker_embedding`."""


async def list_folders(account: Account) -> list[Folder]:
    rows = await account.scan(build_collection_query(account.root, FOLDERS_COLLECTION))
    return sorted(map(_decode_folder, rows), key=lambda folder: folder.order)


async def find_folder(account: Account, folder_id: str) -> Folder | None:
    row = await account.get(account.build_path(FOLDERS_COLLECTION, folder_id))
    return _decode_folder(row) if row else None


def save_folder(tx: AccountTransaction, folder: Folder) -> None:
    tx.put(tx.build_path(FOLDERS_COLLECTION, folder.id), storage_codec.encode(folder))


def update_folder(tx: AccountTransaction, folder_id: str, fields: Document) -> None:
    tx.update(tx.build_path(FOLDERS_COLLECTION, folder_id), fields | {"updated_at": tx.now})


def save_folder_count(tx: AccountTransaction, folder_id: str, conversation_count: int) -> None:
    tx.update(tx.build_path(FOLDERS_COLLECTION, folder_id), {"conversation_count": conversation_count})


async def list_people(account: Account) -> list[Person]:
    rows = await account.scan(build_collection_query(account.root, PEOPLE_COLLECTION, fields=_PERSON_FIELDS))
    return sorted(map(_decode_person, rows), key=lambda person: person.name)


async def find_person(account: Account, person_id: str) -> Person | None:
    row = await account.get(account.build_path(PEOPLE_COLLECTION, person_id))
    return _decode_person(row) if row else None


def insert_person(tx: AccountTransaction, person_id: str, name: str) -> Person:
    document = {"id": person_id, "name": name, "created_at": tx.now, "updated_at": tx.now}
    tx.put(tx.build_path(PEOPLE_COLLECTION, person_id), document)
    return storage_codec.decode(Person, document)


def rename_person(tx: AccountTransaction, person_id: str, name: str) -> None:
    tx.update(tx.build_path(PEOPLE_COLLECTION, person_id), {"name": name, "updated_at": tx.now})


def delete_with_tombstone(tx: AccountTransaction, collection: str, document_id: str) -> None:
    """The tombstone keeps an import from restoring the row."""
    tx.delete(tx.build_path(collection, document_id))
    tx.put(build_tombstone_path(tx, collection, document_id), {"deleted_at": tx.now})


def build_tombstone_path(account: Account, collection: str, document_id: str) -> str:
    return account.build_path(TOMBSTONES_COLLECTION, f"{collection}_{document_id}")


async def has_person(account: Account, person_id: str) -> bool:
    return await account.get(account.build_path(PEOPLE_COLLECTION, person_id)) is not None


async def get_folder_names(account: Account, folder_ids: Iterable[str]) -> dict[str, str]:
    return await _get_names(account, FOLDERS_COLLECTION, folder_ids)


async def get_person_names(account: Account, person_ids: Iterable[str | None]) -> dict[str, str]:
    return await _get_names(account, PEOPLE_COLLECTION, person_ids)


async def get_speaker_names(account: Account, aggregate: ConversationAggregate) -> dict[str, str]:
    """By person id, the names of the people that the segments of `aggregate` are assigned to."""
    return await get_person_names(account, (segment.person_id for segment in aggregate.segments))


async def _get_names(account: Account, collection: str, document_ids: Iterable[str | None]) -> dict[str, str]:
    """Omits an id that is empty, or whose document does not exist or has no name."""
    distinct_ids = sorted(set(filter(None, document_ids)))
    if not distinct_ids:
        return {}
    rows = await account.get_many([account.build_path(collection, document_id) for document_id in distinct_ids])
    return {
        document_id: row.data["name"]
        for document_id, row in zip(distinct_ids, rows, strict=True)
        if row and isinstance(row.data.get("name"), str)
    }


def _decode_folder(row: Row) -> Folder:
    folder = decode_leniently(Folder, row.data | {"id": row.id})
    if not folder.HasField("created_at"):
        folder.created_at.FromDatetime(row.updated_at)
    if not folder.HasField("updated_at"):
        folder.updated_at.FromDatetime(row.updated_at)
    return folder


def _decode_person(row: Row) -> Person:
    return decode_leniently(Person, row.data | {"id": row.id})
