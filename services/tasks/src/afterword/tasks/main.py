"""Wires the tasks service: builds its dependencies, and registers its servicers and handlers."""

from functools import partial

from afterword.api.memory.v1.events_pb2 import RecurrenceSeen
from afterword.common.encryption.migration import enable_encryption
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.language_model import create_language_model
from afterword.common.ml.pinecone import create_pinecone_client
from afterword.common.service import Service
from afterword.policy.access import AccessLevel
from afterword.policy.responses import mask_response
from afterword.sync.wiring import register_conversation_sync
from afterword.tasks.app import job_kinds
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.legacy_deletions import complete_legacy_deletions
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.clients.conversations import ConversationClient
from afterword.tasks.clients.preferences import PreferencesClient
from afterword.tasks.clients.service_clients import ServiceClients
from afterword.tasks.handlers.conversation_sync import TaskSyncTarget
from afterword.tasks.handlers.jobs import handle_anchor_tombstones, handle_delete_task_vectors, handle_notify_sharer
from afterword.tasks.handlers.planning.events import handle_recurrence_seen
from afterword.tasks.handlers.planning.jobs import handle_associate, handle_judge_change, handle_nudge
from afterword.tasks.rpc.account_data import AccountDataServicer
from afterword.tasks.rpc.action_items import ActionItemServicer
from afterword.tasks.rpc.candidates import CandidateServicer
from afterword.tasks.rpc.conversation_tasks import ConversationTaskServicer
from afterword.tasks.rpc.planning.chat_first import ChatFirstServicer
from afterword.tasks.rpc.planning.coach import GoalCoachServicer
from afterword.tasks.rpc.planning.feedback import FeedbackServicer
from afterword.tasks.rpc.planning.goals import GoalServicer
from afterword.tasks.rpc.planning.recommendations import RecommendationServicer
from afterword.tasks.rpc.planning.workstreams import WorkstreamServicer
from afterword.tasks.rpc.planning_filter import redact_planning_text
from afterword.tasks.rpc.pushes import PushSourceServicer
from afterword.tasks.rpc.scores import ScoreServicer
from afterword.tasks.rpc.shares import TaskShareServicer
from afterword.tasks.rpc.staged_tasks import StagedTaskServicer
from afterword.tasks.settings import TaskSettings
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.action_items import TaskCache
from afterword.tasks.storage.candidates import CandidateCache
from afterword.tasks.storage.collection_cache import CollectionCache
from afterword.tasks.storage.encrypted_fields import ENCRYPTED_COLLECTIONS
from afterword.tasks.storage.legacy import staged_rows
from afterword.tasks.storage.planning import goals, workstreams
from afterword.tasks.storage.planning.activity_cache import ActivityCache
from afterword.tasks.storage.planning.citation_cache import CITATION_CACHE_TTL_SECONDS, CitationCache
from afterword.tasks.storage.planning.memo_caches import ProjectionCache, TopicVectorCache
from afterword.tasks.storage.search_index import INDEX_TTL_SECONDS, TaskSearchIndex

OMI_SHARE_URL = "https://h.omi.me/tasks"

# Fractions of `TaskSettings.cache_megabytes`.
TASK_CACHE_FRACTION = 1 / 2
CANDIDATE_CACHE_FRACTION = 1 / 4
STAGED_ROW_CACHE_FRACTION = 1 / 8
SEARCH_INDEX_FRACTIONS = {
    AccessLevel.OWNER: 1 / 16,
    AccessLevel.GRANTED: 1 / 32,
    AccessLevel.DEFAULT: 1 / 32,
}
PLANNING_CACHE_BYTES = 16 * 2**20
"""The limit of each of planning's six caches, in addition to that setting."""


def wire_service(service: Service) -> None:
    dependencies = _build_dependencies(service)
    planning = dependencies.planning
    enable_encryption(service, ENCRYPTED_COLLECTIONS, after_rewrite=partial(complete_legacy_deletions, dependencies))

    service.add_servicer(ActionItemServicer(dependencies))
    service.add_servicer(ConversationTaskServicer(dependencies))
    service.add_servicer(TaskShareServicer(dependencies))
    service.add_servicer(ScoreServicer(dependencies))
    service.add_servicer(CandidateServicer(dependencies))
    service.add_servicer(StagedTaskServicer(dependencies))
    service.add_servicer(PushSourceServicer(dependencies))
    service.add_servicer(AccountDataServicer(dependencies))
    service.add_servicer(GoalServicer(planning))
    service.add_servicer(GoalCoachServicer(planning))
    service.add_servicer(WorkstreamServicer(planning))
    service.add_servicer(RecommendationServicer(planning))
    service.add_servicer(FeedbackServicer(planning))
    service.add_servicer(ChatFirstServicer(planning))
    service.add_response_filter(redact_planning_text)
    service.add_response_filter(mask_response)

    service.jobs.register_handler(job_kinds.NOTIFY_SHARER, partial(handle_notify_sharer, dependencies))
    service.jobs.register_handler(job_kinds.ANCHOR_TOMBSTONES, partial(handle_anchor_tombstones, dependencies))
    service.jobs.register_handler(job_kinds.DELETE_TASK_VECTORS, partial(handle_delete_task_vectors, dependencies))
    service.jobs.register_handler(job_kinds.ASSOCIATE, partial(handle_associate, planning))
    service.jobs.register_handler(job_kinds.JUDGE_CHANGE, partial(handle_judge_change, planning))
    service.jobs.register_handler(job_kinds.NUDGE, partial(handle_nudge, planning))
    service.events.register_handler(RecurrenceSeen, partial(handle_recurrence_seen, planning))
    register_conversation_sync(service, TaskSyncTarget(dependencies))


def _build_dependencies(service: Service) -> TaskDependencies:
    settings = TaskSettings.from_env(service.env)
    task_cache = service.create_cache(
        partial(CollectionCache.load, action_items.LAYOUT), settings.compute_cache_bytes(TASK_CACHE_FRACTION)
    )
    candidate_cache = service.create_cache(
        partial(CollectionCache.load, candidates.LAYOUT), settings.compute_cache_bytes(CANDIDATE_CACHE_FRACTION)
    )
    staged_row_cache = service.create_cache(
        partial(CollectionCache.load, staged_rows.LAYOUT), settings.compute_cache_bytes(STAGED_ROW_CACHE_FRACTION)
    )
    search_indexes = {
        access: service.create_cache(
            partial(TaskSearchIndex.load, task_cache, access), settings.compute_cache_bytes(fraction), INDEX_TTL_SECONDS
        )
        for access, fraction in SEARCH_INDEX_FRACTIONS.items()
    }
    default_share_url = OMI_SHARE_URL if service.network.upstream_url else ""
    return TaskDependencies(
        accounts=service.accounts,
        documents=service.documents,
        purger=service.purger,
        clock=service.clock,
        background=service.background,
        task_cache=task_cache,
        candidate_cache=candidate_cache,
        staged_row_cache=staged_row_cache,
        search_indexes=search_indexes,
        conversations=ConversationClient(service.channels.get_channel("conversations")),
        preferences=PreferencesClient(service.channels.get_channel("privacy")),
        embedder=get_embedder(service.env),
        pinecone=create_pinecone_client(service),
        share_url_prefix=settings.task_share_url or default_share_url,
        planning=_build_planning_dependencies(service, task_cache, candidate_cache),
    )


def _build_planning_dependencies(
    service: Service, task_cache: TaskCache, candidate_cache: CandidateCache
) -> PlanningDependencies:
    workstream_cache = service.create_cache(partial(CollectionCache.load, workstreams.LAYOUT), PLANNING_CACHE_BYTES)
    return PlanningDependencies(
        accounts=service.accounts,
        clients=ServiceClients(service.channels),
        model=create_language_model(service),
        embedder=get_embedder(service.env),
        task_cache=task_cache,
        candidate_cache=candidate_cache,
        goal_cache=service.create_cache(partial(CollectionCache.load, goals.LAYOUT), PLANNING_CACHE_BYTES),
        workstream_cache=workstream_cache,
        activity_cache=service.create_cache(partial(ActivityCache.load, workstream_cache), PLANNING_CACHE_BYTES),
        citation_cache=service.create_cache(CitationCache.load, PLANNING_CACHE_BYTES, CITATION_CACHE_TTL_SECONDS),
        projection_cache=service.create_cache(ProjectionCache.load, PLANNING_CACHE_BYTES),
        topic_vector_cache=service.create_cache(TopicVectorCache.load, PLANNING_CACHE_BYTES),
        evaluation_lock=KeyedLock(),
    )
