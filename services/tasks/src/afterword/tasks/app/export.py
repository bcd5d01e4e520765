"""Exports stored rows verbatim, so that no field that any release wrote is lost."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import Account
from afterword.common.errors import PermissionDeniedError
from afterword.common.store import Row, build_collection_query
from afterword.policy.access import can_read_secrets
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.legacy_deletions import complete_legacy_deletions
from afterword.tasks.app.tombstone_anchors import anchor_account_deletions
from afterword.tasks.domain.numbers import drop_non_finite
from afterword.tasks.storage import action_items, candidates, tombstones
from afterword.tasks.storage.section_records import encode_record
from afterword.tasks.storage.sections import Section, require_section

PAGE_SIZE = 50
"""Small enough that a page of the largest rows fits in one message."""


@dataclass(frozen=True)
class ExportPage:
    records: list[bytes]
    unreadable_count: int


async def export_section(dependencies: TaskDependencies, owner: Owner, section_name: str) -> AsyncIterator[ExportPage]:
    """Raises InvalidArgumentError for an unknown section, and PermissionDeniedError unless `owner` may read secrets."""
    section = require_section(section_name)
    if not can_read_secrets(owner):  # Records are bytes, which no response filter can mask.
        raise PermissionDeniedError("Only the owner's own apps may export tasks")
    if section.collection in (action_items.COLLECTION, candidates.COLLECTION, tombstones.COLLECTION):
        await complete_legacy_deletions(dependencies, owner)
    if section.collection in (candidates.COLLECTION, tombstones.COLLECTION):
        await anchor_account_deletions(dependencies, owner)
    account = await dependencies.accounts.open_account(owner)
    generation = await get_generation(account)
    async for parent_path, parent_id in _iterate_parents(account, section):
        async for rows in account.iterate_pages(build_collection_query(parent_path, section.collection), PAGE_SIZE):
            live_rows = [row for row in rows if _is_live(row, section, generation)]
            yield await _encode_page(account, section, live_rows, parent_id)


async def _iterate_parents(account: Account, section: Section) -> AsyncIterator[tuple[str, str | None]]:
    """Yield the path and id of each document that contains the section's collection. The account root has no id."""
    if section.parent_collection is None:
        yield account.root, None
        return
    async for rows in account.iterate_pages(build_collection_query(account.root, section.parent_collection, fields=())):
        for row in rows:
            yield row.path, row.id


def _is_live(row: Row, section: Section, generation: int) -> bool:
    if section.collection == candidates.COLLECTION:
        return drop_non_finite(row.data.get("account_generation")) in (None, generation)
    return not row.data.get("deleted")


async def _encode_page(account: Account, section: Section, rows: list[Row], parent_id: str | None) -> ExportPage:
    unreadable_count = 0
    if section.collection == action_items.COLLECTION:
        readable_rows = [row for row in rows if action_items.decode_action_item(row)]
        unreadable_count = len(rows) - len(readable_rows)
        rows = readable_rows
    elif section.collection == tombstones.COLLECTION:
        rows = await _drop_outdated_tombstones(account, rows)
    return ExportPage([encode_record(section, row, parent_id) for row in rows], unreadable_count)


async def _drop_outdated_tombstones(account: Account, rows: list[Row]) -> list[Row]:
    """A row that was created again under a deleted id must not be skipped on import."""
    targets = await account.get_many([tombstones.build_target_path(account, row.path) for row in rows])
    return [row for row, target in zip(rows, targets, strict=True) if target is None or target.data.get("deleted")]
