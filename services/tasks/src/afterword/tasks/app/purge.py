"""Deletes this service's data for an account that is being deleted."""

from afterword.api.common.v1.account_data_service_pb2 import PurgeAccountResponse
from afterword.common.accounts.purge import PURGE_BATCH_SIZE
from afterword.common.accounts.transaction import build_account_root
from afterword.tasks.app.control import CONTROL_PATH
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.storage import shares
from afterword.tasks.storage.sections import PURGED_COLLECTIONS


async def purge_account(dependencies: TaskDependencies, uid: str) -> PurgeAccountResponse:
    """Run one bounded pass. Raises FailedPreconditionError unless the deletion of `uid` is in progress."""
    purge = await dependencies.purger.begin_pass(uid)
    await purge.delete_matching_rows(shares.BY_SENDER.build_query("", uid, limit=PURGE_BATCH_SIZE, fields=()))
    await purge.delete_collections(PURGED_COLLECTIONS)
    control_row = await dependencies.documents.get(f"{build_account_root(uid)}/{CONTROL_PATH}")
    # The generation of a malformed row counts too, since a client may have received it earlier.
    generation = control_row.data.get("account_generation") if control_row else None
    return await purge.finish_pass(generation if isinstance(generation, int) else 0)
