"""Use cases that read a workstream. For an unknown workstream, the list functions return an empty list."""

import asyncio

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.workstream_pb2 import Artifact, Checkpoint, WorkstreamEvent
from afterword.api.tasks.v1.workstream_service_pb2 import GetWorkstreamResponse
from afterword.common.errors import NotFoundError
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.task_queries import filter_detail_tasks
from afterword.tasks.app.planning.workstream_visibility import mask_workstream
from afterword.tasks.domain.planning.workstreams import NOT_FOUND_MESSAGE
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import workstreams

MAX_DETAIL_ROWS = 100
DEFAULT_PAGE_SIZE = 100


async def get_workstream_detail(
    dependencies: PlanningDependencies, owner: Owner, workstream_id: str
) -> GetWorkstreamResponse:
    account = await dependencies.accounts.open_account(owner)
    workstream = await workstreams.get_workstream(account, workstream_id)
    if workstream is None:
        raise NotFoundError(NOT_FOUND_MESSAGE)
    latest_events, tasks, artifacts, checkpoints = await asyncio.gather(
        workstreams.list_latest_events(account, workstream_id, MAX_DETAIL_ROWS),
        action_items.list_by_workstream(account, workstream_id),
        workstreams.list_latest_artifacts(account, workstream_id, MAX_DETAIL_ROWS),
        workstreams.list_checkpoints(account, workstream_id),
    )
    return GetWorkstreamResponse(
        workstream=await mask_workstream(account, workstream),
        recent_events=latest_events[::-1],
        tasks=filter_detail_tasks(owner, tasks),
        artifacts=artifacts,
        checkpoints=checkpoints,
    )


async def list_workstream_events(
    dependencies: PlanningDependencies, owner: Owner, workstream_id: str, after_sequence: int, limit: int
) -> list[WorkstreamEvent]:
    """Ordered by sequence. A `limit` of 0 selects the default."""
    account = await dependencies.accounts.open_account(owner)
    return await workstreams.list_events_after(account, workstream_id, after_sequence, limit or DEFAULT_PAGE_SIZE)


async def list_artifacts(
    dependencies: PlanningDependencies, owner: Owner, workstream_id: str, limit: int
) -> list[Artifact]:
    """Ordered newest first. A `limit` of 0 selects the default."""
    account = await dependencies.accounts.open_account(owner)
    return await workstreams.list_latest_artifacts(account, workstream_id, limit or DEFAULT_PAGE_SIZE)


async def list_checkpoints(dependencies: PlanningDependencies, owner: Owner, workstream_id: str) -> list[Checkpoint]:
    return await workstreams.list_checkpoints(await dependencies.accounts.open_account(owner), workstream_id)
