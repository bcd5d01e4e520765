"""Loads the inputs of What Matters Now for one device scope."""

import asyncio
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_STATUS_PENDING
from afterword.api.tasks.v1.snapshot_pb2 import OpenLoopSnapshot
from afterword.api.tasks.v1.workstream_pb2 import Workstream
from afterword.common.accounts.transaction import Account
from afterword.common.clock import to_datetime, to_timestamp
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.candidate import is_creation
from afterword.tasks.domain.planning import cards
from afterword.tasks.domain.planning.shortlist import Assessment
from afterword.tasks.domain.planning.subject_builder import SubjectBuilder
from afterword.tasks.domain.planning.subjects import TASK, Subject
from afterword.tasks.domain.planning.workstreams import mask_locked_text
from afterword.tasks.domain.task import build_task_sort_key
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.collection_cache import CollectionCache
from afterword.tasks.storage.planning import attention, goals, workstreams
from afterword.tasks.storage.planning.activity_cache import MAX_ACTIVE_WORKSTREAMS, ActivityCache

MAX_TASKS_PER_RANGE = 160
MAX_COMPLETED_TASKS = 20
MAX_CANDIDATES = 200
_UNDATED_SORT_KEY_PREFIX = (False, True)
"""The start of `build_task_sort_key` for an incomplete task without `due_at`."""


@dataclass(frozen=True)
class LoadedAssessment:
    assessment: Assessment
    valid_until: datetime
    """Before this time, only a write to the account can change `assessment`."""


async def load_assessment(
    dependencies: PlanningDependencies, account: Account, generation: int, scope: str
) -> LoadedAssessment:
    """Locked tasks and Candidates are excluded, and workstream text copied from a locked task is masked."""
    overrides, context, loop_snapshots = await asyncio.gather(
        attention.list_active_overrides(account, generation),
        attention.get_context_snapshot(account, generation, scope),
        attention.list_open_loop_snapshots(account, generation, scope),
    )
    cached_tasks, cached_candidates, cached_goals, cached_workstreams, cached_activity = await asyncio.gather(
        dependencies.task_cache.get(account),
        dependencies.candidate_cache.get(account),
        dependencies.goal_cache.get(account),
        dependencies.workstream_cache.get(account),
        dependencies.activity_cache.get(account),
    )
    builder = SubjectBuilder(
        account.now,
        goals={goal.id: goal for goal in cached_goals.list_records(goals.ALL)},
        workstreams={
            workstream.workstream_id: _mask_locked_workstream(workstream, cached_tasks)
            for workstream in cached_workstreams.list_records(workstreams.ALL)
        },
        context=context,
    )
    pending_group = candidates.build_status_group(generation, CANDIDATE_STATUS_PENDING)
    pending_candidates = cached_candidates.list_records(pending_group, stop=MAX_CANDIDATES)
    subjects = [
        *_build_task_subjects(builder, cached_tasks, generation),
        *map(builder.build_candidate_subject, filter(is_creation, pending_candidates)),
        *_build_workstream_subjects(builder, cached_activity, generation),
        *_build_open_loop_subjects(builder, loop_snapshots, cached_tasks),
    ]
    unique_subjects = list({(subject.kind, subject.id): subject for subject in subjects}.values())
    assessment = Assessment(
        unique_subjects,
        suppressed_keys={override.dedupe_key for override in overrides},
        model_version=cards.LANGUAGE_MODEL_VERSION if dependencies.model else cards.BUILT_IN_MODEL_VERSION,
        digest_key=account.cipher.compute_digest("material version"),
    )
    change_times = [account.now + subject.stable_duration for subject in unique_subjects]
    change_times += [to_datetime(override.expires_at) for override in overrides]
    change_times += [to_datetime(snapshot.expires_at) for snapshot in loop_snapshots]
    if context:
        change_times.append(to_datetime(context.expires_at))
    return LoadedAssessment(assessment, min(change_times, default=account.now + cards.PROJECTION_TTL))


def _mask_locked_workstream(workstream: Workstream, cached_tasks: CollectionCache[ActionItem]) -> Workstream:
    parent_ids = {workstream.workstream_id, *(ref.id for ref in workstream.borrowed_from)}
    groups = map(action_items.build_locked_group, parent_ids)
    return mask_locked_text(workstream, (task for group in groups for task in cached_tasks.list_records(group)))


def _build_task_subjects(
    builder: SubjectBuilder, cached_tasks: CollectionCache[ActionItem], generation: int
) -> list[Subject]:
    """A bounded selection: the most recently overdue tasks, the next due, the newest undated, and context matches."""
    entries = cached_tasks.list_entries(action_items.INCOMPLETE)
    due_now_key = build_task_sort_key(ActionItem(due_at=to_timestamp(builder.now)))
    upcoming_start = bisect_left(entries, (due_now_key,))
    undated_start = bisect_left(entries, (_UNDATED_SORT_KEY_PREFIX,))
    overdue_indexes = reversed(range(upcoming_start))
    upcoming_indexes = range(upcoming_start, undated_start)
    undated_indexes = range(undated_start, len(entries))
    tasks = []
    for indexes in (overdue_indexes, upcoming_indexes, undated_indexes):
        tasks += _select_tasks((entries[index].record for index in indexes), generation, MAX_TASKS_PER_RANGE)
    matched_ids = [subject_id for subject_kind, subject_id in builder.signals_by_subject if subject_kind == TASK]
    tasks += _select_tasks(map(cached_tasks.get_record, matched_ids), generation)
    # Completed tasks are never shown. They are included so that the debug route has a decision record for them.
    tasks += _select_tasks(cached_tasks.list_records(action_items.COMPLETED, stop=MAX_COMPLETED_TASKS), generation)
    return [builder.build_task_subject(task) for task in tasks]


def _select_tasks(tasks: Iterable[ActionItem | None], generation: int, limit: int | None = None) -> list[ActionItem]:
    """The first `limit` unlocked tasks that are in `generation` or have no generation."""
    unlocked_tasks = (task for task in tasks if task and not task.is_locked)
    current_tasks = (
        task
        for task in unlocked_tasks
        if task.account_generation == generation or not task.HasField("account_generation")
    )
    return list(islice(current_tasks, limit))


def _build_workstream_subjects(
    builder: SubjectBuilder, cached_activity: ActivityCache, generation: int
) -> list[Subject]:
    """The most recently updated workstreams, and their artifacts that await review."""
    subjects = []
    for workstream in islice(builder.workstreams.values(), MAX_ACTIVE_WORKSTREAMS):
        activity = cached_activity.get_activity(workstream.workstream_id)
        if activity and workstream.account_generation == generation:
            subjects.append(builder.build_workstream_subject(workstream, activity.latest_events))
            subjects.extend(map(builder.build_artifact_subject, activity.artifacts_awaiting_review))
    return subjects


def _build_open_loop_subjects(
    builder: SubjectBuilder, snapshots: Iterable[OpenLoopSnapshot], cached_tasks: CollectionCache[ActionItem]
) -> list[Subject]:
    """Omits a loop whose task is locked."""
    subjects = []
    for snapshot in snapshots:
        for subject in builder.build_open_loop_subjects(snapshot):
            task = cached_tasks.get_record(subject.task_id)
            if task is None or not task.is_locked:
                subjects.append(subject)
    return subjects
