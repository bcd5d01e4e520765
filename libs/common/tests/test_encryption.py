from datetime import UTC, datetime

import pytest

from afterword.common.encryption import LOOKUP_DIGEST, Collection, compute_lookup_digest
from afterword.common.encryption.migration import enable_encryption
from afterword.common.encryption.values import is_encrypted
from afterword.common.store import DELETE, Index, Write, build_collection_query

BY_COLOUR = Index("encrypted_notes", equal=("colour",))
Index.declared.discard(BY_COLOUR)  # Declared only while a test runs, so that it stays out of the generated indexes.
NOTES = Collection(BY_COLOUR.collection, plaintext=("kind",), lookup_field="title")
NOTE_PATH = f"users/ana/{NOTES.name}/n1"
TEXT_FIELDS = {
    "title": "Marzipan",
    "location": {"latitude": 51.0},
    "items": [{"text": "Rosin", "due": datetime(2026, 1, 5, tzinfo=UTC)}],
}
PLAINTEXT_FIELDS = {"goal_id": "g1", "status": "open", "colour": "red", "kind": "memo", "count": 3, "empty": ""}


@pytest.fixture
def accounts(factory, monkeypatch):
    monkeypatch.setattr(Index, "declared", Index.declared | {BY_COLOUR})
    service = factory.create_service()
    enable_encryption(service, [NOTES])
    return service.accounts


async def write_row(accounts, owner, path, data, *, merge=False):
    async def apply_write(tx):
        (tx.update if merge else tx.put)(path, data)

    await accounts.run_transaction(owner, apply_write)


async def read_row(accounts, owner, path):
    return await (await accounts.open_account(owner)).get(path)


@pytest.mark.both_backends
async def test_text_fields_are_stored_encrypted_and_read_as_plaintext(accounts, owner, store):
    await write_row(accounts, owner, NOTE_PATH, TEXT_FIELDS | PLAINTEXT_FIELDS)

    stored = (await store.get(NOTE_PATH)).data
    assert {name for name, value in stored.items() if is_encrypted(value)} == TEXT_FIELDS.keys()
    account = await accounts.open_account(owner)
    (row,) = await account.query(BY_COLOUR.build_query(account.root, "red"))
    assert row.data == TEXT_FIELDS | PLAINTEXT_FIELDS
    (projection,) = await account.query(build_collection_query(account.root, NOTES.name, fields=("title",)))
    assert projection.data == {"title": "Marzipan"}


async def test_an_undeclared_collection_is_encrypted_under_an_account_only(accounts, owner, store):
    for path in ("users/ana/undeclared/n1", "undeclared/n1"):
        await write_row(accounts, owner, path, {"text": "Marzipan"})

    assert is_encrypted((await store.get("users/ana/undeclared/n1")).data["text"])
    assert (await store.get("undeclared/n1")).data == {"text": "Marzipan"}


async def test_a_merge_encrypts_its_own_fields_and_maintains_the_lookup_digest(accounts, owner, store, factory):
    await store.commit([Write(NOTE_PATH, {"title": "From Omi", "body": "Plaintext"})])

    await write_row(accounts, owner, NOTE_PATH, {"title": " Marzipan"}, merge=True)
    assert (await store.get(NOTE_PATH)).data[LOOKUP_DIGEST] == compute_lookup_digest(
        "marzipan", factory.get_cipher("ana")
    )
    assert (await read_row(accounts, owner, NOTE_PATH)).data == {"title": " Marzipan", "body": "Plaintext"}

    await write_row(accounts, owner, NOTE_PATH, {"title": DELETE}, merge=True)
    assert (await store.get(NOTE_PATH)).data == {"body": "Plaintext"}


async def test_a_value_under_another_key_is_not_decrypted_and_survives_a_rewrite(accounts, owner, store):
    await write_row(accounts, owner, NOTE_PATH, {"title": "Marzipan"})
    ciphertext = (await store.get(NOTE_PATH)).data["title"]
    owner.uid = "ben"
    other_path = NOTE_PATH.replace("ana", "ben")
    await store.commit([Write(other_path, {"title": ciphertext})])

    row = await read_row(accounts, owner, other_path)
    await write_row(accounts, owner, other_path, row.data | {"count": 1})

    assert row.data["title"] == (await store.get(other_path)).data["title"] == ciphertext


async def test_a_preserved_update_time_lasts_until_the_next_write(accounts, owner):
    updated_at = datetime(2026, 1, 5, tzinfo=UTC)
    await write_row(accounts, owner, NOTE_PATH, {"count": 1})

    async def preserve_update_time(tx):
        tx.preserve_update_time(NOTE_PATH, updated_at)

    await accounts.run_transaction(owner, preserve_update_time)
    row = await read_row(accounts, owner, NOTE_PATH)
    assert (row.data, row.updated_at) == ({"count": 1}, updated_at)

    await write_row(accounts, owner, NOTE_PATH, {"count": 2}, merge=True)
    assert (await read_row(accounts, owner, NOTE_PATH)).updated_at > updated_at


async def test_a_head_lacks_the_field_that_format_1_requires(accounts, owner, store):
    await write_row(accounts, owner, NOTE_PATH, TEXT_FIELDS)

    assert "changes" not in (await store.get("users/ana/heads/tasks")).data
