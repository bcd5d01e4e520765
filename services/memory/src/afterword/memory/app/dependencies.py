"""Everything that the use cases depend on. `main.py` builds it."""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass

from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.purge import AccountPurger
from afterword.common.accounts.transaction import AccountStore
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.language_model import LanguageModel
from afterword.memory.clients.conversations import ConversationsClient
from afterword.memory.clients.legacy_vectors import LegacyVectorClient
from afterword.memory.settings import MemorySettings
from afterword.memory.storage.legacy.evidence_index import HistoricalEvidenceIndex
from afterword.memory.storage.list_cache import MemoryListCache
from afterword.memory.storage.search_index import MemorySearchIndex
from afterword.policy.access import AccessLevel


@dataclass(frozen=True)
class MemoryDependencies:
    settings: MemorySettings
    accounts: AccountStore
    purger: AccountPurger
    conversations: ConversationsClient
    language_model: LanguageModel | None
    embedder: Embedder
    legacy_vectors: LegacyVectorClient
    list_cache: AccountCache[MemoryListCache]
    search_indexes: Mapping[AccessLevel, AccountCache[MemorySearchIndex]]
    evidence_index: AccountCache[HistoricalEvidenceIndex]
    recent_vectors: MutableMapping[str, bytes]
    """By a keyed hash of the text. Search and maintenance often embed the same new memory within seconds."""
    maintenance_lock: KeyedLock[str]
    """By uid."""
