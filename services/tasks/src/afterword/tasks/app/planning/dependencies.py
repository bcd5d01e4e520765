"""The dependencies of the planning use cases."""

from dataclasses import dataclass

from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import AccountStore
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.language_model import LanguageModel
from afterword.tasks.clients.service_clients import ServiceClients
from afterword.tasks.storage.action_items import TaskCache
from afterword.tasks.storage.candidates import CandidateCache
from afterword.tasks.storage.planning.activity_cache import ActivityCache
from afterword.tasks.storage.planning.citation_cache import CitationCache
from afterword.tasks.storage.planning.goals import GoalCache
from afterword.tasks.storage.planning.memo_caches import ProjectionCache, TopicVectorCache
from afterword.tasks.storage.planning.workstreams import WorkstreamCache


@dataclass(frozen=True)
class PlanningDependencies:
    accounts: AccountStore
    clients: ServiceClients
    model: LanguageModel | None
    """None if no language model is configured. The built-in rules are used instead."""
    embedder: Embedder
    task_cache: TaskCache
    candidate_cache: CandidateCache
    goal_cache: GoalCache
    workstream_cache: WorkstreamCache
    activity_cache: AccountCache[ActivityCache]
    citation_cache: AccountCache[CitationCache]
    projection_cache: AccountCache[ProjectionCache]
    topic_vector_cache: AccountCache[TopicVectorCache]
    evaluation_lock: KeyedLock[tuple[str, str]]
    """Serializes evaluations for each uid and device scope, so that concurrent requests share one model call."""
