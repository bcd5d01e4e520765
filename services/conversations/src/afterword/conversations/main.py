"""Builds the service's dependencies, and registers its servicers and job handlers."""

from datetime import timedelta
from functools import partial

from cachetools import LRUCache

from afterword.common.encryption.migration import enable_encryption
from afterword.common.locks import KeyedLock
from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.language_model import create_language_model
from afterword.common.ml.pinecone import DELETE_VECTORS_JOB, VectorDeleter, create_pinecone_client
from afterword.common.service import Service
from afterword.conversations.app import job_kinds
from afterword.conversations.app.adoption_sweep import sweep_conversations
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.embeddings import load_search_index
from afterword.conversations.clients.preferences import PreferencesClient
from afterword.conversations.clients.source_sync import SourceSyncClient
from afterword.conversations.clients.tasks import TaskClient
from afterword.conversations.extraction import create_extractor
from afterword.conversations.handlers import jobs
from afterword.conversations.rpc.account_data import AccountDataServicer
from afterword.conversations.rpc.adoption import AdoptionServicer
from afterword.conversations.rpc.audio import AudioServicer
from afterword.conversations.rpc.capture import CaptureServicer
from afterword.conversations.rpc.conversation import ConversationServicer
from afterword.conversations.rpc.directory import DirectoryServicer
from afterword.conversations.rpc.editing import EditingServicer
from afterword.conversations.rpc.merge import MergeServicer
from afterword.conversations.rpc.protection import ProtectionServicer
from afterword.conversations.rpc.push_source import PushSourceServicer
from afterword.conversations.rpc.search import SearchServicer
from afterword.conversations.rpc.source import SourceServicer
from afterword.conversations.settings import ConversationSettings
from afterword.conversations.storage.audio import AudioRepository
from afterword.conversations.storage.conversations import ConversationRepository
from afterword.conversations.storage.encrypted_fields import ENCRYPTED_COLLECTIONS
from afterword.conversations.storage.legacy.recordings import RecordingRepository
from afterword.conversations.storage.list_cache import ConversationListCache
from afterword.conversations.storage.overflow import OverflowStore
from afterword.conversations.storage.photos import PhotoRepository
from afterword.conversations.storage.redacted_body_cache import RedactedBodyCache
from afterword.policy.access import AccessLevel
from afterword.policy.responses import mask_response

LIST_CACHE_FRACTION = 1 / 6
REDACTED_BODY_CACHE_FRACTION = 1 / 12
SEARCH_INDEX_FRACTIONS = {AccessLevel.OWNER: 1 / 2, AccessLevel.DEFAULT: 1 / 6, AccessLevel.GRANTED: 1 / 12}
MAX_CACHED_PCM_SIZES = 50_000


def wire_service(service: Service) -> None:
    enable_encryption(service, ENCRYPTED_COLLECTIONS)
    service.add_response_filter(mask_response)
    dependencies = _build_dependencies(service)

    for servicer in (
        CaptureServicer(dependencies),
        AdoptionServicer(dependencies),
        ConversationServicer(dependencies),
        DirectoryServicer(dependencies),
        EditingServicer(dependencies),
        MergeServicer(dependencies),
        SearchServicer(dependencies),
        AudioServicer(dependencies),
        SourceServicer(dependencies),
        PushSourceServicer(dependencies),
        AccountDataServicer(dependencies),
        ProtectionServicer(dependencies),
    ):
        service.add_servicer(servicer)

    for kind, handler in (
        (job_kinds.PROCESS_CONVERSATION, jobs.handle_process_conversation),
        (job_kinds.RESOLVE_DATES, jobs.handle_resolve_dates),
        (job_kinds.RETRY_MODEL, jobs.handle_retry_model),
        (job_kinds.RUN_REPLACEMENT, jobs.handle_run_replacement),
        (job_kinds.RELOCATE_AUDIO, jobs.handle_relocate_audio),
        (job_kinds.CLEAN_UP, jobs.handle_clean_up),
        (job_kinds.ANNOUNCE_CONVERSATION, jobs.handle_announce_conversation),
        (job_kinds.BUILD_MIXDOWN, jobs.handle_build_mixdown),
        (job_kinds.EMBED_CONVERSATION, jobs.handle_embed_conversation),
        (job_kinds.BACKFILL_EMBEDDINGS, jobs.handle_backfill_embeddings),
        (job_kinds.ADOPT_CONVERSATION, jobs.handle_adopt_conversation),
        (job_kinds.RECONCILE_ADOPTION, jobs.handle_reconcile_adoption),
        (job_kinds.SWEEP_OVERFLOW, jobs.handle_sweep_overflow),
    ):
        service.jobs.register_handler(kind, partial(handler, dependencies))
    service.jobs.register_handler(DELETE_VECTORS_JOB, dependencies.vector_deleter.handle_delete_vectors)

    if dependencies.has_upstream:
        poll_seconds = service.storage.poll_seconds
        min_interval = timedelta(seconds=poll_seconds)
        service.add_periodic_task(partial(sweep_conversations, dependencies, min_interval), poll_seconds)


def _build_dependencies(service: Service) -> ConversationDependencies:
    settings = ConversationSettings.from_env(service.env)
    overflow = OverflowStore(service.blobs)
    conversations = ConversationRepository(overflow)
    embedder = get_embedder(service.env)
    tasks_channel = service.channels.get_channel("tasks")
    language_model = create_language_model(service)
    return ConversationDependencies(
        accounts=service.accounts,
        documents=service.documents,
        blobs=service.blobs,
        clock=service.clock,
        background=service.background,
        purger=service.purger,
        conversations=conversations,
        photos=PhotoRepository(overflow),
        audio=AudioRepository(service.blobs),
        recordings=RecordingRepository(service.blobs),
        overflow=overflow,
        list_cache=service.create_cache(ConversationListCache.load, settings.compute_cache_bytes(LIST_CACHE_FRACTION)),
        redacted_body_cache=service.create_cache(
            RedactedBodyCache.load, settings.compute_cache_bytes(REDACTED_BODY_CACHE_FRACTION)
        ),
        search_index_caches={
            level: service.create_cache(
                partial(load_search_index, service.accounts, conversations, embedder, level),
                settings.compute_cache_bytes(fraction),
            )
            for level, fraction in SEARCH_INDEX_FRACTIONS.items()
        },
        pcm_size_cache=LRUCache(MAX_CACHED_PCM_SIZES),
        preferences=PreferencesClient(service.channels.get_channel("privacy")),
        tasks=TaskClient(tasks_channel),
        source_sync=SourceSyncClient([service.channels.get_channel("memory"), tasks_channel]),
        vector_deleter=VectorDeleter(create_pinecone_client(service)),
        embedder=embedder,
        extractor=create_extractor(service.env, language_model),
        is_model_configured=language_model is not None,
        has_upstream=bool(service.network.upstream_url),
        update_lock=KeyedLock(),
        processing_lock=KeyedLock(),
    )
