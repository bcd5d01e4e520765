"""The stores, caches and clients that use cases receive. `main.wire_service` builds them."""

from collections.abc import Mapping
from dataclasses import dataclass

from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.purge import AccountPurger
from afterword.common.accounts.transaction import AccountStore
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.clock import Clock
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.pinecone import PineconeClient
from afterword.common.store import Reader
from afterword.policy.access import AccessLevel
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.clients.conversations import ConversationClient
from afterword.tasks.clients.preferences import PreferencesClient
from afterword.tasks.storage.action_items import TaskCache
from afterword.tasks.storage.candidates import CandidateCache
from afterword.tasks.storage.legacy.staged_rows import StagedRowCache
from afterword.tasks.storage.search_index import TaskSearchIndex


@dataclass(frozen=True)
class TaskDependencies:
    accounts: AccountStore
    documents: Reader
    """Reads without the account fence: share links, and the control row during a purge."""
    purger: AccountPurger
    clock: Clock
    background: BackgroundTasks
    task_cache: TaskCache
    candidate_cache: CandidateCache
    staged_row_cache: StagedRowCache
    search_indexes: Mapping[AccessLevel, AccountCache[TaskSearchIndex]]
    conversations: ConversationClient
    preferences: PreferencesClient
    embedder: Embedder
    pinecone: PineconeClient | None
    share_url_prefix: str
    """If empty, a share link uses the prefix in the request."""
    planning: PlanningDependencies
