"""Updates a memory."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2 import UpdateMemoryRequest
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import run_unit_of_work
from afterword.memory.domain import edits, lifecycle, lineage, policy
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork


async def update_memory(dependencies: MemoryDependencies, owner: Owner, request: UpdateMemoryRequest) -> Memory:
    """Apply all the fields that are set in `request`, or none. Rejecting a memory reinstates those it superseded.

    Raises NotFoundError if the memory is not visible to `owner`, and LockedError if it is locked.
    """
    edits.validate_update(request)

    async def apply_edit(unit_of_work: MemoryUnitOfWork) -> Memory:
        item = policy.require_editable(owner, await unit_of_work.get_item(request.memory_id))
        was_rejected = lifecycle.is_rejected(item)
        edits.apply_update(item, request, unit_of_work.now)
        if lifecycle.is_rejected(item) and not was_rejected:
            related = await unit_of_work.get_related_items([item])
            lineage.reinstate_superseded(item, related, unit_of_work.now)
        return item.memory

    return await run_unit_of_work(dependencies, owner, apply_edit)
