"""Repository for `goals` and each goal's `events` and `goal_history`."""

from collections.abc import Hashable, Iterator

from afterword.api.tasks.v1.goal_pb2 import Goal, GoalHistoryEntry, GoalProgressEvent
from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.store import Document, Index, Row
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.storage.collection_cache import CollectionCache, CollectionLayout, SortKey
from afterword.tasks.storage.legacy.goals import decode_goal
from afterword.tasks.storage.planning.message_collection import MessageCollection

_FLAT_METRIC_FIELDS = ("goal_type", "target_value", "current_value", "min_value", "max_value", "unit")


class _GoalCollection(MessageCollection[Goal]):
    def decode_row(self, row: Row) -> Goal | None:
        """An incomplete row is repaired. Only a row with an invalid id is skipped."""
        return decode_goal(row) if is_stable_id(row.id) else None

    def encode_record(self, record: Goal) -> Document:
        """A goal without a metric omits the flat metric fields, which would otherwise be decoded as one."""
        document = storage_codec.encode(record)
        if record.HasField("metric"):
            return document
        return {name: value for name, value in document.items() if name not in _FLAT_METRIC_FIELDS}


GOALS = _GoalCollection("goals", Goal)
EVENTS = MessageCollection(
    "events",
    GoalProgressEvent,
    required_fields=("goal_id", "sequence", "kind", "summary", "created_at"),
    id_field="event_id",
    parent_collection=GOALS.name,
)
HISTORY = MessageCollection(
    "goal_history", GoalHistoryEntry, required_fields=("recorded_at",), id_field="date", parent_collection=GOALS.name
)

GOALS_BY_STATUS = Index(GOALS.name, equal=("status",))
LATEST_EVENTS = Index(EVENTS.name, order=("-sequence",))
"""Also serves workstream events, whose collection has the same name."""
LATEST_HISTORY = Index(HISTORY.name, order=("-date",))

type GoalCache = AccountCache[CollectionCache[Goal]]
# The cache's groups, each ordered newest first.
ALL = "all"
ACTIVE = "active"


async def get_goal(account: Account, goal_id: str) -> Goal | None:
    return await GOALS.get_record(account, goal_id)


async def list_focused_goals(account: Account) -> list[Goal]:
    return await GOALS.list_records(account, GOALS_BY_STATUS.build_query(account.root, "focused"))


def list_active_oldest_first(cached_goals: CollectionCache[Goal]) -> list[Goal]:
    return cached_goals.list_records(ACTIVE)[::-1]


def save_goal(tx: AccountTransaction, goal: Goal) -> None:
    GOALS.save_record(tx, goal, goal.id)


async def list_latest_events(account: Account, goal_id: str, limit: int) -> list[GoalProgressEvent]:
    query = LATEST_EVENTS.build_query(EVENTS.build_parent_path(account, goal_id), limit=limit)
    return await EVENTS.list_records(account, query)


def save_event(tx: AccountTransaction, event: GoalProgressEvent) -> None:
    EVENTS.save_record(tx, event, event.goal_id, event.event_id)


async def list_latest_history(account: Account, goal_id: str, limit: int) -> list[GoalHistoryEntry]:
    query = LATEST_HISTORY.build_query(HISTORY.build_parent_path(account, goal_id), limit=limit)
    return await HISTORY.list_records(account, query)


def save_history_entry(tx: AccountTransaction, goal_id: str, entry: GoalHistoryEntry) -> None:
    """Replaces the entry with the same `date`."""
    HISTORY.save_record(tx, entry, goal_id, entry.date)


def _build_sort_key(goal: Goal) -> SortKey:
    return goal.undated, -goal.created_at.ToMicroseconds(), goal.id


def _iterate_groups(goal: Goal) -> Iterator[Hashable]:
    yield ALL
    if goal.is_active:
        yield ACTIVE


LAYOUT = CollectionLayout(GOALS.name, GOALS.decode_row, _build_sort_key, _iterate_groups)
