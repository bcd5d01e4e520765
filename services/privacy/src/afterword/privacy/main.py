"""Wires the privacy service: its clients, servicers and handlers."""

import asyncio
from functools import partial
from importlib.util import find_spec

from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceStub
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceStub
from afterword.api.conversations.v1.audio_service_pb2_grpc import AudioServiceStub
from afterword.common.encryption.migration import enable_encryption
from afterword.common.errors import StartupError
from afterword.common.ml.pinecone import create_pinecone_client
from afterword.common.service import Service
from afterword.common.settings import SERVICES
from afterword.privacy.app import job_kinds
from afterword.privacy.app.deletion import reconcile_wipes
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.import_capacity import ImportCapacity
from afterword.privacy.app.migration import enqueue_audio_protection
from afterword.privacy.clients.firebase import FirebaseClient
from afterword.privacy.domain.import_limits import ImportLimits, ImportTimeouts
from afterword.privacy.handlers.events import handle_push_requested
from afterword.privacy.handlers.jobs import handle_protect_remaining, handle_wipe_account
from afterword.privacy.rpc.account import AccountServicer
from afterword.privacy.rpc.app_state import AppStateServicer
from afterword.privacy.rpc.integrations import IntegrationServicer
from afterword.privacy.rpc.interruptions import InterruptionServicer
from afterword.privacy.rpc.keys import KeyServicer
from afterword.privacy.rpc.migration import MigrationServicer
from afterword.privacy.rpc.preferences import PreferencesServicer
from afterword.privacy.rpc.settings import SettingsServicer
from afterword.privacy.settings import PrivacySettings
from afterword.privacy.storage.encrypted_fields import ENCRYPTED_COLLECTIONS

POLLS_PER_RECONCILIATION = 5


def wire_service(service: Service) -> None:
    dependencies = _create_dependencies(service, PrivacySettings.from_env(service.env))
    enable_encryption(service, ENCRYPTED_COLLECTIONS, after_rewrite=partial(enqueue_audio_protection, dependencies))

    service.add_servicer(AccountServicer(dependencies))
    service.add_servicer(AppStateServicer(dependencies))
    service.add_servicer(IntegrationServicer(dependencies))
    service.add_servicer(InterruptionServicer(dependencies))
    service.add_servicer(KeyServicer(dependencies))
    service.add_servicer(MigrationServicer(dependencies))
    service.add_servicer(PreferencesServicer(dependencies))
    service.add_servicer(SettingsServicer(dependencies))

    service.events.register_handler(PushRequested, partial(handle_push_requested, dependencies))
    service.jobs.register_handler(job_kinds.PROTECT_REMAINING, partial(handle_protect_remaining, dependencies))
    service.jobs.register_handler(
        job_kinds.WIPE_ACCOUNT, partial(handle_wipe_account, dependencies), retry_forever=True
    )
    service.add_periodic_task(
        partial(reconcile_wipes, dependencies), POLLS_PER_RECONCILIATION * service.storage.poll_seconds
    )


def _create_dependencies(service: Service, settings: PrivacySettings) -> PrivacyDependencies:
    get_channel = service.channels.get_channel
    firebase = _create_firebase_client(service, settings)
    pinecone = create_pinecone_client(service)
    import_limits = ImportLimits(
        max_bytes=settings.import_max_bytes,
        max_records=settings.import_max_records,
        max_archive_members=settings.import_max_archive_members,
    )
    return PrivacyDependencies(
        accounts=service.accounts,
        documents=service.documents,
        jobs=service.jobs,
        outbox=service.outbox,
        purger=service.purger,
        clock=service.clock,
        audio_service=AudioServiceStub(get_channel("conversations")),
        account_data_services={
            name: AccountDataServiceStub(get_channel(name)) for name in SERVICES if name != "privacy"
        },
        protection_services={
            "conversation": ProtectionServiceStub(get_channel("conversations")),
            "memory": ProtectionServiceStub(get_channel("memory")),
        },
        push_sources={
            "conversations": PushSourceServiceStub(get_channel("conversations")),
            "tasks": PushSourceServiceStub(get_channel("tasks")),
        },
        firebase=firebase,
        external_providers=[provider for provider in (pinecone, firebase) if provider],
        import_limits=import_limits,
        import_timeouts=ImportTimeouts(settings.import_read_timeout_seconds, settings.import_retry_seconds),
        import_capacity=ImportCapacity(import_limits),
        full_marker_scan_done=asyncio.Event(),
    )


def _create_firebase_client(service: Service, settings: PrivacySettings) -> FirebaseClient | None:
    """None if Firebase is not configured. Raises StartupError if Google's client libraries are needed and missing."""
    if not settings.firebase_project:
        return None
    if not settings.firebase_emulator_url and not (find_spec("google.auth") and find_spec("requests")):
        raise StartupError("AFTERWORD_FIREBASE_PROJECT needs Google's clients: install the `gcp` extra")
    firebase = FirebaseClient(settings.firebase_project, settings.firebase_emulator_url)
    service.resources.push_async_callback(firebase.close)
    return firebase
