"""Migration to the `enhanced` protection level. Only Omi's historical rows need it: new rows are always encrypted."""

import logging
from collections.abc import AsyncIterator, Sequence

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.protection_service_pb2 import ListUnprotectedRequest, ProtectRecordRequest
from afterword.api.privacy.v1.migration_service_pb2 import MigrateRecordsResponse, Migration, RecordName
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import (
    AccountClosedError,
    AfterwordError,
    FailedPreconditionError,
    NotFoundError,
    UnavailableError,
)
from afterword.common.store import DELETE
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.job_kinds import AUDIO_ONLY_KEY, PROTECT_REMAINING
from afterword.privacy.domain.profile import ENHANCED
from afterword.privacy.storage import profiles
from afterword.privacy.storage.legacy import chat_messages

CHAT_RECORD_TYPE = "chat"
MAX_CONCURRENT_MIGRATIONS = 4
log = logging.getLogger(__name__)


async def list_unprotected_records(
    dependencies: PrivacyDependencies, owner: Owner, target_level: str, *, exhaustive: bool = False
) -> AsyncIterator[list[RecordName]]:
    """Yield pages of the records below `target_level`. See `ListUnprotectedRequest.exhaustive`."""
    account = await dependencies.accounts.open_account(owner)
    _require_supported_level(target_level)
    for record_type, service in dependencies.protection_services.items():
        async for response in service.ListUnprotected(ListUnprotectedRequest(owner=owner, exhaustive=exhaustive)):
            yield [RecordName(id=record_id, type=record_type) for record_id in response.ids]
    async for message_ids in chat_messages.iterate_unprotected_message_ids(account):
        yield [RecordName(id=message_id, type=CHAT_RECORD_TYPE) for message_id in message_ids]


async def start_migration(dependencies: PrivacyDependencies, owner: Owner, target_level: str) -> None:
    async def apply_start(tx: AccountTransaction) -> None:
        _require_supported_level(target_level)
        status = {"target_level": target_level, "status": "in_progress", "started_at": tx.now}
        await profiles.update_profile(tx, {"migration_status": status})

    await dependencies.accounts.run_transaction(owner, apply_start)


async def migrate_record(dependencies: PrivacyDependencies, owner: Owner, migration: Migration) -> None:
    """Raises FailedPreconditionError for an unknown `type`, `id` or `target_level`."""
    await dependencies.accounts.open_account(owner)
    if migration.type not in (*dependencies.protection_services, CHAT_RECORD_TYPE):
        raise FailedPreconditionError(f"Unknown object type for migration: {migration.type}")
    _require_supported_level(migration.target_level)
    if not await _protect_record(dependencies, owner, migration.type, migration.id):
        raise FailedPreconditionError(f"No {migration.type} has the id {migration.id}")


async def migrate_records(
    dependencies: PrivacyDependencies, owner: Owner, migrations: Sequence[Migration]
) -> MigrateRecordsResponse:
    """One record's error is reported in the response, and does not stop the others."""

    async def try_migration(migration: Migration) -> AfterwordError | None:
        try:
            await migrate_record(dependencies, owner, migration)
        except AccountClosedError:
            raise
        except AfterwordError as error:
            return error
        return None

    await dependencies.accounts.open_account(owner)
    errors = await gather_with_limit(MAX_CONCURRENT_MIGRATIONS, map(try_migration, migrations))
    failures = [(migration, error) for migration, error in zip(migrations, errors, strict=True) if error]
    return MigrateRecordsResponse(
        errors=[f"Failed to migrate {migration.type} {migration.id}: {error.message}" for migration, error in failures],
        refused=bool(failures) and all(error.is_caller_fault for _, error in failures),
    )


async def finish_migration(dependencies: PrivacyDependencies, owner: Owner, target_level: str) -> None:
    """Set the profile's protection level, and enqueue the encryption of any record that the client skipped."""

    async def apply_finish(tx: AccountTransaction) -> None:
        _require_supported_level(target_level)
        await profiles.update_profile(tx, {"data_protection_level": target_level, "migration_status": DELETE})
        tx.enqueue_job(PROTECT_REMAINING)

    await dependencies.accounts.run_transaction(owner, apply_finish)


async def protect_remaining_records(dependencies: PrivacyDependencies, owner: Owner, *, audio_only: bool) -> None:
    """Encrypt every record that is still unprotected, or with `audio_only` just the conversations' audio."""
    attempted: set[tuple[str, str]] = set()

    def is_pending(record: RecordName) -> bool:
        is_in_scope = record.type == "conversation" or not audio_only
        return is_in_scope and (record.type, record.id) not in attempted

    async def try_protection(record: RecordName) -> None:
        try:
            await _protect_record(dependencies, owner, record.type, record.id, audio_only=audio_only)
        except AccountClosedError, UnavailableError:
            raise
        except AfterwordError as error:
            log.warning("a record could not be encrypted", exc_info=error, extra={"type": record.type})

    # A concurrent merge or split moves plaintext media to a new id, so repeat until a pass finds no new id.
    previous_count = -1
    while len(attempted) > previous_count:
        previous_count = len(attempted)
        async for records in list_unprotected_records(dependencies, owner, ENHANCED, exhaustive=True):
            pending_records = list(filter(is_pending, records))
            attempted.update((record.type, record.id) for record in pending_records)
            await gather_with_limit(MAX_CONCURRENT_MIGRATIONS, map(try_protection, pending_records))


async def enqueue_audio_protection(dependencies: PrivacyDependencies, owner: Owner) -> None:
    """Enqueue the encryption of the audio that format 1 left in plaintext in an `enhanced` account."""

    async def apply_enqueue(tx: AccountTransaction) -> None:
        profile = await profiles.find_profile(tx)
        if profile is None or profile.fields.get("data_protection_level") == ENHANCED:
            tx.enqueue_job(PROTECT_REMAINING, {AUDIO_ONLY_KEY: True}, key=AUDIO_ONLY_KEY)

    await dependencies.accounts.run_transaction(owner, apply_enqueue)


async def _protect_record(
    dependencies: PrivacyDependencies, owner: Owner, record_type: str, record_id: str, *, audio_only: bool = False
) -> bool:
    """Returns whether the record exists."""
    if record_type == CHAT_RECORD_TYPE:
        return await dependencies.accounts.run_transaction(
            owner, lambda tx: chat_messages.protect_message(tx, record_id)
        )
    request = ProtectRecordRequest(owner=owner, id=record_id, audio_only=audio_only)
    try:
        await dependencies.protection_services[record_type].ProtectRecord(request)
    except NotFoundError:
        return False
    return True


def _require_supported_level(level: str) -> None:
    if level != ENHANCED:
        raise FailedPreconditionError("Invalid target_level. Only migration to 'enhanced' is supported.")
