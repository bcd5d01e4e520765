"""Restores the export's sections. A record never overwrites an existing memory."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest, RestoreSectionResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response, parse_records
from afterword.common.accounts.transaction import Account
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.export import Section, parse_section
from afterword.memory.app.transactions import require_writes_enabled, run_unit_of_work, split_into_batches
from afterword.memory.domain import lifecycle, policy
from afterword.memory.storage import export_records, memories, tombstones
from afterword.memory.storage.tombstones import IdState
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork


async def restore_section(
    dependencies: MemoryDependencies, owner: Owner, request: RestoreSectionRequest
) -> RestoreSectionResponse:
    """Add the records that the account lacks. Raises InvalidArgumentError, before any write, for an invalid one."""
    section = parse_section(owner, request.section)
    require_writes_enabled(dependencies)
    account = await dependencies.accounts.open_account(owner)
    decode_record = partial(_decode_record, account, section)
    decoded_items = await parse_records(request.records, decode_record, lambda index: f"{section}[{index}]")
    if request.validate_only:
        return RestoreSectionResponse()
    items_by_id: dict[str, Item] = {}
    for item in filter(None, decoded_items):
        items_by_id.setdefault(item.memory.id, item)
    outcomes = Counter[RestoreOutcome]()
    for batch in split_into_batches(items_by_id.values()):
        outcomes += await run_unit_of_work(dependencies, owner, partial(_restore_batch, batch, request.restore_deleted))
    return build_restore_response(outcomes, len(request.records))


def _decode_record(account: Account, section: Section, record: bytes) -> Item | None:
    match section:
        case Section.MEMORIES:
            return export_records.decode_memory(account.uid, record, account.now)
        case Section.HISTORY:
            return export_records.decode_history(account.uid, record, account.now)
        case Section.TOMBSTONES:
            return export_records.decode_tombstone(record)


async def _restore_batch(
    batch: Sequence[Item], restore_deleted: bool, unit_of_work: MemoryUnitOfWork
) -> Counter[RestoreOutcome]:
    id_states = await tombstones.get_id_states(unit_of_work.tx, [item.memory.id for item in batch])
    existing_texts = await _find_existing_texts(unit_of_work, batch)
    outcomes = Counter[RestoreOutcome]()
    for item in batch:
        id_state = id_states.get(item.memory.id)
        replaces_tombstone = id_state is IdState.DELETED_BY_OWNER and not lifecycle.is_deleted(item)
        is_id_taken = id_state is not None and not replaces_tombstone
        is_duplicate = policy.is_live(item) and item.memory.content in existing_texts
        if is_id_taken or is_duplicate:
            outcomes[RestoreOutcome.SKIPPED] += 1
        elif replaces_tombstone and not restore_deleted:
            outcomes[RestoreOutcome.SKIPPED_DELETED] += 1
        else:
            unit_of_work.add_item(item)
            if replaces_tombstone:
                await memories.clear_override_tombstone(unit_of_work.tx, item.memory.id)
            outcomes[RestoreOutcome.RESTORED] += 1
    return outcomes


async def _find_existing_texts(unit_of_work: MemoryUnitOfWork, batch: Sequence[Item]) -> set[str]:
    """Return the texts in `batch` that the account has as current memories which no restore added."""
    existing_items = await unit_of_work.find_by_text(item.memory.content for item in filter(policy.is_live, batch))
    return {
        item.memory.content
        for item in existing_items.values()
        if policy.is_current(item) and all(entry.action != export_records.RESTORED_ACTION for entry in item.ledger)
    }
