"""Wires the memory service."""

from functools import partial

from cachetools import TTLCache

from afterword.common.accounts.cache import AccountCache
from afterword.common.encryption.migration import enable_encryption
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.language_model import create_language_model
from afterword.common.ml.pinecone import DELETE_VECTORS_JOB, VectorDeleter, create_pinecone_client
from afterword.common.service import Service
from afterword.memory.app import job_kinds
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.clients.conversations import ConversationsClient
from afterword.memory.clients.legacy_vectors import EmbeddingsEndpoint, LegacyVectorClient
from afterword.memory.handlers import jobs
from afterword.memory.handlers.conversation_sync import MemorySyncTarget
from afterword.memory.rpc.account_data import AccountDataServicer
from afterword.memory.rpc.graph import GraphServicer
from afterword.memory.rpc.imports import ImportServicer
from afterword.memory.rpc.maintenance import MaintenanceServicer
from afterword.memory.rpc.memories import MemoryServicer
from afterword.memory.rpc.protection import ProtectionServicer
from afterword.memory.rpc.recurrence import RecurrenceServicer
from afterword.memory.rpc.reviews import ReviewServicer
from afterword.memory.rpc.search import SearchServicer
from afterword.memory.settings import (
    EVIDENCE_INDEX_FRACTION,
    FULL_SEARCH_INDEX_FRACTION,
    LIST_CACHE_FRACTION,
    MAX_RECENT_VECTORS,
    RECENT_VECTOR_TTL_SECONDS,
    SEARCH_INDEX_TTL_FACTOR,
    THIRD_PARTY_SEARCH_INDEX_FRACTION,
    MemorySettings,
)
from afterword.memory.storage.encrypted_fields import ENCRYPTED_COLLECTIONS
from afterword.memory.storage.legacy.evidence_index import HistoricalEvidenceIndex
from afterword.memory.storage.list_cache import MemoryListCache
from afterword.memory.storage.search_index import MemorySearchIndex
from afterword.policy.access import AccessLevel
from afterword.policy.responses import mask_response
from afterword.sync.wiring import register_conversation_sync


def wire_service(service: Service) -> None:
    enable_encryption(service, ENCRYPTED_COLLECTIONS)
    service.add_response_filter(mask_response)
    vector_deleter = VectorDeleter(create_pinecone_client(service))
    dependencies = _create_dependencies(service, vector_deleter)

    service.add_servicer(MemoryServicer(dependencies))
    service.add_servicer(SearchServicer(dependencies))
    service.add_servicer(ReviewServicer(dependencies))
    service.add_servicer(GraphServicer(dependencies))
    service.add_servicer(RecurrenceServicer(dependencies))
    service.add_servicer(ImportServicer(dependencies))
    service.add_servicer(AccountDataServicer(dependencies))
    service.add_servicer(ProtectionServicer(dependencies))
    service.add_servicer(MaintenanceServicer(dependencies))

    register_conversation_sync(service, MemorySyncTarget(dependencies))
    service.jobs.register_handler(job_kinds.MAINTENANCE_JOB, partial(jobs.handle_maintenance, dependencies))
    service.jobs.register_handler(job_kinds.EMBEDDING_JOB, partial(jobs.handle_embedding, dependencies))
    service.jobs.register_handler(job_kinds.CLEANUP_JOB, partial(jobs.handle_cleanup, dependencies))
    service.jobs.register_handler(job_kinds.REVIEW_TIMEOUT_JOB, partial(jobs.handle_review_timeout, dependencies))
    service.jobs.register_handler(DELETE_VECTORS_JOB, vector_deleter.handle_delete_vectors)


def _create_dependencies(service: Service, vector_deleter: VectorDeleter) -> MemoryDependencies:
    settings = MemorySettings.from_env(service.env)
    embeddings_endpoint = EmbeddingsEndpoint(
        url=settings.pinecone_embeddings_url,
        model=settings.pinecone_embeddings_model,
        api_key=settings.pinecone_embeddings_api_key,
    )
    return MemoryDependencies(
        settings=settings,
        accounts=service.accounts,
        purger=service.purger,
        conversations=ConversationsClient(service.channels.get_channel("conversations")),
        language_model=create_language_model(service),
        embedder=get_embedder(service.env),
        legacy_vectors=LegacyVectorClient(vector_deleter, embeddings_endpoint),
        list_cache=service.create_cache(MemoryListCache.load, settings.compute_cache_bytes(LIST_CACHE_FRACTION)),
        search_indexes={access: _create_search_index_cache(service, settings, access) for access in AccessLevel},
        evidence_index=service.create_cache(
            HistoricalEvidenceIndex.load, settings.compute_cache_bytes(EVIDENCE_INDEX_FRACTION)
        ),
        recent_vectors=TTLCache(MAX_RECENT_VECTORS, ttl=RECENT_VECTOR_TTL_SECONDS),
        maintenance_lock=KeyedLock(),
    )


def _create_search_index_cache(
    service: Service, settings: MemorySettings, access: AccessLevel
) -> AccountCache[MemorySearchIndex]:
    fraction = FULL_SEARCH_INDEX_FRACTION if access is AccessLevel.OWNER else THIRD_PARTY_SEARCH_INDEX_FRACTION
    return service.create_cache(
        partial(MemorySearchIndex.load, access=access),
        max_bytes=settings.compute_cache_bytes(fraction),
        max_seconds=service.storage.cache_seconds * SEARCH_INDEX_TTL_FACTOR,
    )
