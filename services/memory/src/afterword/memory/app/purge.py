"""This service's part of an account deletion."""

from afterword.api.common.v1.account_data_service_pb2 import PurgeAccountResponse
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.storage import layout


async def purge_account(dependencies: MemoryDependencies, uid: str) -> PurgeAccountResponse:
    """Run one bounded pass. The privacy service deletes the account's Pinecone vectors afterwards."""
    purge_pass = await dependencies.purger.begin_pass(uid)
    await purge_pass.delete_collections(layout.ALL_COLLECTIONS)
    return await purge_pass.finish_pass()
