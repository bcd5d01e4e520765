"""Exports the account's memories, history and tombstones."""

from collections.abc import AsyncIterator
from enum import StrEnum

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.errors import InvalidArgumentError
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import split_into_batches
from afterword.memory.domain import lifecycle, policy
from afterword.memory.storage import export_records, memories, scans, tombstones
from afterword.memory.storage.scans import ItemPage
from afterword.policy import export_sections


class Section(StrEnum):
    MEMORIES = export_sections.MEMORIES
    HISTORY = export_sections.MEMORY_HISTORY
    """Memories that are neither listed nor deleted: superseded, rejected, discarded and duplicate ones."""
    TOMBSTONES = export_sections.MEMORY_TOMBSTONES


def parse_section(owner: Owner, section_name: str) -> Section:
    """Raises InvalidArgumentError for an unknown `section_name`.

    Raises PermissionDeniedError unless `owner` is first-party, because records are neither masked nor filtered.
    """
    if section_name not in Section:
        raise InvalidArgumentError(f"Unknown section: {section_name}")
    policy.require_first_party(owner, "export or restore memories")
    return Section(section_name)


async def export_section(
    dependencies: MemoryDependencies, owner: Owner, section_name: str
) -> AsyncIterator[ExportSectionResponse]:
    section = parse_section(owner, section_name)
    account = await dependencies.accounts.open_account(owner)
    encode_item = export_records.encode_tombstone if section is Section.TOMBSTONES else export_records.encode_memory
    async for page in _iterate_section(account, section):
        yield ExportSectionResponse(unreadable=page.unreadable_count)
        for batch in split_into_batches(page.items):
            yield ExportSectionResponse(records=[encode_item(item) async for item in iterate_cooperatively(batch)])
    # Checks the fence again, so that an export that overlapped an account deletion does not appear complete.
    await dependencies.accounts.open_account(owner)


async def _iterate_section(account: Account, section: Section) -> AsyncIterator[ItemPage]:
    if section is Section.TOMBSTONES:
        async for items in tombstones.iterate_tombstones(account):
            yield ItemPage(items)
        return
    async for page in scans.iterate_all_pages(account):
        live_items = await memories.exclude_shadowed(account, list(filter(policy.is_live, page.items)))
        if section is Section.MEMORIES:
            yield ItemPage(live_items, page.unreadable_count)
        else:
            live_ids = {item.memory.id for item in live_items}
            yield ItemPage(
                [item for item in page.items if not (item.memory.id in live_ids or lifecycle.is_deleted(item))]
            )
