"""Caches the events and artifacts that What Matters Now needs from the most recently updated workstreams."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from afterword.api.tasks.v1.workstream_pb2 import Artifact, WorkstreamEvent
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.tasks.storage.collection_cache import BYTES_PER_RECORD
from afterword.tasks.storage.planning import workstreams
from afterword.tasks.storage.planning.workstreams import WORKSTREAMS, WorkstreamCache

MAX_ACTIVE_WORKSTREAMS = 200
MAX_EVENTS_PER_WORKSTREAM = 20
MAX_ARTIFACTS_PER_WORKSTREAM = 50


@dataclass(frozen=True)
class WorkstreamActivity:
    latest_events: list[WorkstreamEvent]
    artifacts_awaiting_review: list[Artifact]


class ActivityCache:
    """A `CachedView` of the latest `MAX_ACTIVE_WORKSTREAMS` workstreams at load time, and any that changed since."""

    def __init__(self) -> None:
        self._activities: dict[str, WorkstreamActivity] = {}

    @classmethod
    async def load(cls, workstream_cache: WorkstreamCache, account: Account) -> ActivityCache:
        cached_workstreams = await workstream_cache.get(account)
        latest_workstreams = cached_workstreams.list_records(workstreams.ALL, stop=MAX_ACTIVE_WORKSTREAMS)
        cache = cls()
        await cache._refresh_workstreams(account, [workstream.workstream_id for workstream in latest_workstreams])
        return cache

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        changed_parent_ids = {path.split("/")[1] for path in changes if path.startswith(f"{WORKSTREAMS.name}/")}
        uncached_ids = changes.get(WORKSTREAMS.name, set()) - self._activities.keys()
        await self._refresh_workstreams(account, changed_parent_ids | uncached_ids)

    def estimate_size(self) -> int:
        record_count = sum(
            len(activity.latest_events) + len(activity.artifacts_awaiting_review)
            for activity in self._activities.values()
        )
        return BYTES_PER_RECORD * (1 + record_count)

    def get_activity(self, workstream_id: str) -> WorkstreamActivity | None:
        return self._activities.get(workstream_id)

    async def _refresh_workstreams(self, account: Account, workstream_ids: Collection[str]) -> None:
        activities = await asyncio.gather(*(_read_activity(account, workstream_id) for workstream_id in workstream_ids))
        self._activities.update(zip(workstream_ids, activities, strict=True))


async def _read_activity(account: Account, workstream_id: str) -> WorkstreamActivity:
    return WorkstreamActivity(
        await workstreams.list_latest_events(account, workstream_id, MAX_EVENTS_PER_WORKSTREAM),
        await workstreams.list_artifacts_awaiting_review(account, workstream_id, MAX_ARTIFACTS_PER_WORKSTREAM),
    )
