"""Repository for `workstreams` and each workstream's events, artifacts and checkpoints."""

from collections.abc import Hashable, Iterable, Iterator

from afterword.api.tasks.v1.workstream_pb2 import (
    WORKSTREAM_STATUS_OPEN,
    Artifact,
    Checkpoint,
    Workstream,
    WorkstreamEvent,
)
from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.hashing import compute_hashed_id
from afterword.common.store import Index, build_collection_query
from afterword.tasks.domain.planning import workstreams as rules
from afterword.tasks.storage.collection_cache import CollectionCache, CollectionLayout, SortKey
from afterword.tasks.storage.planning.goals import LATEST_EVENTS
from afterword.tasks.storage.planning.message_collection import MessageCollection

WORKSTREAMS = MessageCollection(
    "workstreams",
    Workstream,
    required_fields=("title", "objective", "status", "created_at", "updated_at"),
    id_field="workstream_id",
)
EVENTS = MessageCollection(
    "events",
    WorkstreamEvent,
    required_fields=("workstream_id", "sequence", "kind", "summary", "created_at"),
    id_field="event_id",
    parent_collection=WORKSTREAMS.name,
)
ARTIFACTS = MessageCollection(
    "artifact_refs",
    Artifact,
    required_fields=("workstream_id", "logical_key", "version", "kind", "uri", "content_hash", "created_at"),
    id_field="artifact_id",
    parent_collection=WORKSTREAMS.name,
)
CHECKPOINTS = MessageCollection(
    "continuation_checkpoints",
    Checkpoint,
    required_fields=("workstream_id", "runtime_id", "updated_at"),
    id_field="checkpoint_id",
    parent_collection=WORKSTREAMS.name,
)
ARTIFACT_HEADS = "artifact_heads"
INTENT_RECEIPTS = "work_intent_receipts"
ASSOCIATIONS = "workstream_associations"
"""For each conversation, a keyed digest of the last input to association, so that no input is processed twice."""

WORKSTREAMS_BY_GOAL = Index(WORKSTREAMS.name, equal=("goal_id",))
WORKSTREAMS_BY_SOURCE_TASKS = Index(WORKSTREAMS.name, among="source_task_id")
EVENTS_BY_SEQUENCE = Index(EVENTS.name, order=("sequence",))
LATEST_ARTIFACTS = Index(ARTIFACTS.name, order=("-created_at",))
LATEST_ARTIFACT_VERSIONS = Index(ARTIFACTS.name, equal=("logical_key",), order=("-version",))
CHECKPOINTS_BY_RUNTIME = Index(CHECKPOINTS.name, equal=("runtime_id",))
ARTIFACTS_BY_STATUS = Index(ARTIFACTS.name, equal=("status",))

type WorkstreamCache = AccountCache[CollectionCache[Workstream]]
ALL = "all"
"""The cache group of all workstreams."""


def build_open_group(generation: int) -> Hashable:
    """The cache group of the open workstreams in `generation`."""
    return "open", generation


def build_sort_key(workstream: Workstream) -> SortKey:
    """Orders the most recently updated workstream first."""
    return -workstream.updated_at.ToMicroseconds(), workstream.workstream_id


async def get_workstream(account: Account, workstream_id: str) -> Workstream | None:
    return await WORKSTREAMS.get_record(account, workstream_id)


async def list_by_goal(account: Account, goal_id: str) -> list[Workstream]:
    return await WORKSTREAMS.list_records(account, WORKSTREAMS_BY_GOAL.build_query(account.root, goal_id))


def save_workstream(tx: AccountTransaction, workstream: Workstream) -> None:
    WORKSTREAMS.save_record(tx, workstream, workstream.workstream_id)


def append_event(
    tx: AccountTransaction, workstream: Workstream, draft: WorkstreamEvent, event_id: str = ""
) -> WorkstreamEvent:
    """Save `draft` as the next journal event, and save `workstream`. The default id derives from the sequence."""
    workstream_id = workstream.workstream_id
    event_id = event_id or compute_hashed_id("wse", tx.uid, workstream_id, workstream.latest_event_sequence + 1)
    event = rules.append_event(workstream, draft, event_id, tx.now)
    EVENTS.save_record(tx, event, workstream_id, event_id)
    save_workstream(tx, workstream)
    return event


async def get_events(account: Account, workstream_id: str, event_ids: Iterable[str]) -> list[WorkstreamEvent]:
    """Omits missing and malformed events."""
    paths = [EVENTS.build_path(account, workstream_id, event_id) for event_id in event_ids]
    return EVENTS.decode_rows(await account.get_many(paths))


async def has_all_events(account: Account, workstream_id: str, event_ids: Iterable[str]) -> bool:
    paths = [EVENTS.build_path(account, workstream_id, event_id) for event_id in event_ids]
    return None not in await account.get_many(paths)


async def list_latest_events(account: Account, workstream_id: str, limit: int) -> list[WorkstreamEvent]:
    query = LATEST_EVENTS.build_query(EVENTS.build_parent_path(account, workstream_id), limit=limit)
    return await EVENTS.list_records(account, query)


async def list_events_after(account: Account, workstream_id: str, sequence: int, limit: int) -> list[WorkstreamEvent]:
    parent_path = EVENTS.build_parent_path(account, workstream_id)
    query = EVENTS_BY_SEQUENCE.build_query(parent_path, low=sequence + 1, limit=limit)
    return await EVENTS.list_records(account, query)


async def get_artifact(account: Account, workstream_id: str, artifact_id: str) -> Artifact | None:
    return await ARTIFACTS.get_record(account, workstream_id, artifact_id)


async def get_latest_artifact_version(account: Account, workstream_id: str, logical_key: str) -> Artifact | None:
    """Uses a query, because a restored workstream has no head rows and its ids derive from another account."""
    parent_path = ARTIFACTS.build_parent_path(account, workstream_id)
    query = LATEST_ARTIFACT_VERSIONS.build_query(parent_path, logical_key, limit=1)
    return next(iter(await ARTIFACTS.list_records(account, query)), None)


async def list_latest_artifacts(account: Account, workstream_id: str, limit: int) -> list[Artifact]:
    query = LATEST_ARTIFACTS.build_query(ARTIFACTS.build_parent_path(account, workstream_id), limit=limit)
    return await ARTIFACTS.list_records(account, query)


async def list_artifacts_awaiting_review(account: Account, workstream_id: str, limit: int) -> list[Artifact]:
    parent_path = ARTIFACTS.build_parent_path(account, workstream_id)
    query = ARTIFACTS_BY_STATUS.build_query(parent_path, "awaiting_review", limit=limit)
    return await ARTIFACTS.list_records(account, query)


def save_artifact(tx: AccountTransaction, workstream_id: str, artifact: Artifact) -> None:
    ARTIFACTS.save_record(tx, artifact, workstream_id, artifact.artifact_id)


def save_artifact_head(tx: AccountTransaction, artifact: Artifact) -> None:
    """Record `artifact` as the latest version of its `logical_key`."""
    head_id = compute_hashed_id("artifact-head", tx.uid, artifact.workstream_id, artifact.logical_key)
    head = {
        "logical_key": artifact.logical_key,
        "artifact_id": artifact.artifact_id,
        "version": artifact.version,
        "updated_at": tx.now,
    }
    tx.put(tx.build_path(WORKSTREAMS.name, artifact.workstream_id, ARTIFACT_HEADS, head_id), head)


async def get_checkpoint(account: Account, workstream_id: str, runtime_id: str) -> Checkpoint | None:
    parent_path = CHECKPOINTS.build_parent_path(account, workstream_id)
    query = CHECKPOINTS_BY_RUNTIME.build_query(parent_path, runtime_id, limit=1)
    return next(iter(await CHECKPOINTS.list_records(account, query)), None)


async def list_checkpoints(account: Account, workstream_id: str) -> list[Checkpoint]:
    query = build_collection_query(CHECKPOINTS.build_parent_path(account, workstream_id), CHECKPOINTS.name)
    return await CHECKPOINTS.list_records(account, query)


def save_checkpoint(tx: AccountTransaction, checkpoint: Checkpoint) -> None:
    CHECKPOINTS.save_record(tx, checkpoint, checkpoint.workstream_id, checkpoint.checkpoint_id)


async def get_association_digest(account: Account, conversation_id: str) -> str | None:
    row = await account.get(account.build_path(ASSOCIATIONS, conversation_id))
    return row.data.get("digest") if row else None


def save_association_digest(tx: AccountTransaction, conversation_id: str, digest: str) -> None:
    tx.put(tx.build_path(ASSOCIATIONS, conversation_id), {"digest": digest})


def _iterate_groups(workstream: Workstream) -> Iterator[Hashable]:
    yield ALL
    if workstream.status == WORKSTREAM_STATUS_OPEN:
        yield build_open_group(workstream.account_generation)


LAYOUT = CollectionLayout(WORKSTREAMS.name, WORKSTREAMS.decode_row, build_sort_key, _iterate_groups)
