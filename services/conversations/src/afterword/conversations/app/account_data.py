"""Exports, restores and purges everything that this service stores for an account."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.purge import PURGE_BATCH_SIZE
from afterword.common.accounts.transaction import Account
from afterword.common.errors import InvalidArgumentError
from afterword.common.store import build_path
from afterword.conversations.app import (
    conversation_restore,
    directory_transfer,
    export,
    media_restore,
    tombstone_transfer,
)
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import require_owner_app
from afterword.conversations.storage import (
    audio,
    imports,
    overflow,
    replacements,
    shares,
    tombstones,
    watches,
)
from afterword.conversations.storage.legacy import directory
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION
from afterword.policy import export_sections

type _Exporter = Callable[[ConversationDependencies, Account], AsyncIterator[pb.ExportSectionResponse]]
type _Restorer = Callable[
    [ConversationDependencies, Account, pb.RestoreSectionRequest], Awaitable[pb.RestoreSectionResponse]
]
_EXPORTERS: dict[str, _Exporter] = {
    export_sections.FOLDERS: partial(directory_transfer.export_rows, directory.FOLDERS_COLLECTION),
    export_sections.PEOPLE: partial(directory_transfer.export_rows, directory.PEOPLE_COLLECTION),
    export_sections.CONVERSATIONS: export.export_conversations,
    export_sections.MEDIA: export.export_media,
    export_sections.CONVERSATION_TOMBSTONES: tombstone_transfer.export_tombstones,
}
_RESTORERS: dict[str, _Restorer] = {
    export_sections.FOLDERS: partial(directory_transfer.restore_rows, directory.FOLDERS_COLLECTION),
    export_sections.PEOPLE: partial(directory_transfer.restore_rows, directory.PEOPLE_COLLECTION),
    export_sections.CONVERSATIONS: conversation_restore.restore_conversations,
    export_sections.MEDIA: media_restore.restore_media,
    export_sections.CONVERSATION_TOMBSTONES: tombstone_transfer.restore_tombstones,
}
_PURGED_BLOB_PREFIXES = (*audio.ALL_PREFIXES, overflow.BLOB_PREFIX)
_PURGED_COLLECTIONS = (
    directory.FOLDERS_COLLECTION,
    directory.PEOPLE_COLLECTION,
    directory.TOMBSTONES_COLLECTION,
    CONVERSATIONS_COLLECTION,
    tombstones.COLLECTION,
    replacements.COLLECTION,
    imports.COLLECTION,
    watches.COLLECTION,
)


async def export_section(
    dependencies: ConversationDependencies, owner: Owner, section: str
) -> AsyncIterator[pb.ExportSectionResponse]:
    require_owner_app(owner)
    _require_known_section(section)
    account = await dependencies.accounts.open_account(owner)
    async for response in _EXPORTERS[section](dependencies, account):
        yield response


async def restore_section(
    dependencies: ConversationDependencies, owner: Owner, request: pb.RestoreSectionRequest
) -> pb.RestoreSectionResponse:
    """Validates every record before it stores any. Raises InvalidArgumentError."""
    account = await dependencies.accounts.open_account(owner)
    _require_known_section(request.section)
    return await _RESTORERS[request.section](dependencies, account, request)


async def purge_account(dependencies: ConversationDependencies, uid: str) -> pb.PurgeAccountResponse:
    """One bounded pass. The caller repeats it until the response is `done`."""
    purge = await dependencies.purger.begin_pass(uid)
    await purge.delete_matching_rows(shares.BY_ACCOUNT_INDEX.build_query("", uid, limit=PURGE_BATCH_SIZE, fields=()))
    await purge.delete_blob_prefixes(f"{build_path(prefix, uid)}/" for prefix in _PURGED_BLOB_PREFIXES)
    recording_paths = await dependencies.recordings.list_account_paths(uid)
    await purge.delete_blobs(recording_paths[:PURGE_BATCH_SIZE])
    await purge.delete_collections(_PURGED_COLLECTIONS)
    return await purge.finish_pass()


def _require_known_section(section: str) -> None:
    if section not in _EXPORTERS:
        raise InvalidArgumentError(f"The conversations service has no section '{section[:100]}'")
