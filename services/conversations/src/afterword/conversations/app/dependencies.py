"""Everything that the use cases depend on. `main.py` builds it."""

from collections.abc import Mapping
from dataclasses import dataclass

from cachetools import LRUCache

from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.purge import AccountPurger
from afterword.common.accounts.transaction import AccountStore
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.blobs import BlobStore
from afterword.common.clock import Clock
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.pinecone import VectorDeleter
from afterword.common.store import DocumentStore
from afterword.conversations.clients.preferences import PreferencesClient
from afterword.conversations.clients.source_sync import SourceSyncClient
from afterword.conversations.clients.tasks import TaskClient
from afterword.conversations.domain.chunks import Chunk
from afterword.conversations.extraction import ConversationExtractor
from afterword.conversations.storage.audio import AudioRepository
from afterword.conversations.storage.conversations import ConversationRepository
from afterword.conversations.storage.legacy.recordings import RecordingRepository
from afterword.conversations.storage.list_cache import ConversationListCache
from afterword.conversations.storage.overflow import OverflowStore
from afterword.conversations.storage.photos import PhotoRepository
from afterword.conversations.storage.redacted_body_cache import RedactedBodyCache
from afterword.conversations.storage.search_index_cache import SearchIndexCache
from afterword.policy.access import AccessLevel


@dataclass(frozen=True)
class ConversationDependencies:
    accounts: AccountStore
    documents: DocumentStore
    blobs: BlobStore
    clock: Clock
    background: BackgroundTasks
    purger: AccountPurger

    conversations: ConversationRepository
    photos: PhotoRepository
    audio: AudioRepository
    recordings: RecordingRepository
    overflow: OverflowStore

    list_cache: AccountCache[ConversationListCache]
    redacted_body_cache: AccountCache[RedactedBodyCache]
    search_index_caches: Mapping[AccessLevel, AccountCache[SearchIndexCache]]
    pcm_size_cache: LRUCache[tuple[str, int, Chunk], int]
    """The decoded size of each encrypted or compressed chunk, by uid, account generation and chunk."""

    preferences: PreferencesClient
    tasks: TaskClient
    source_sync: SourceSyncClient
    vector_deleter: VectorDeleter

    embedder: Embedder
    extractor: ConversationExtractor
    is_model_configured: bool
    has_upstream: bool
    """Whether Omi's backend also writes conversations."""

    update_lock: KeyedLock[tuple[str, str]]
    """By uid and conversation id. It only avoids conflicts within a replica; version checks ensure correctness."""
    processing_lock: KeyedLock[tuple[str, str]]
    """By uid and conversation id, so that a request and a job do not both run the extractor."""
