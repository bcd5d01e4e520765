"""The dependencies of every use case."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from afterword.common.accounts.purge import AccountPurger
from afterword.common.accounts.transaction import AccountStore
from afterword.common.background.jobs import JobQueue
from afterword.common.background.outbox import Outbox
from afterword.common.clock import Clock
from afterword.common.store import DocumentStore
from afterword.privacy.app.import_capacity import ImportCapacity
from afterword.privacy.clients.external_provider import ExternalProvider
from afterword.privacy.clients.firebase import FirebaseClient
from afterword.privacy.domain.import_limits import ImportLimits, ImportTimeouts

if TYPE_CHECKING:
    from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceAsyncStub
    from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceAsyncStub
    from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceAsyncStub
    from afterword.api.conversations.v1.audio_service_pb2_grpc import AudioServiceAsyncStub


@dataclass(frozen=True)
class PrivacyDependencies:
    accounts: AccountStore
    documents: DocumentStore
    """Bypasses the fence: for the fence itself, and for rows that are read before an account is known."""
    jobs: JobQueue
    outbox: Outbox
    purger: AccountPurger
    clock: Clock

    audio_service: AudioServiceAsyncStub
    account_data_services: Mapping[str, AccountDataServiceAsyncStub]
    """The other three services, by name."""
    protection_services: Mapping[str, ProtectionServiceAsyncStub]
    """By record type. Chat messages are encrypted by this service."""
    push_sources: Mapping[str, PushSourceServiceAsyncStub]
    """By `PushRequested.publisher`."""
    firebase: FirebaseClient | None
    external_providers: Sequence[ExternalProvider]

    import_limits: ImportLimits
    import_timeouts: ImportTimeouts
    import_capacity: ImportCapacity
    full_marker_scan_done: asyncio.Event
    """Set once this process has read every deletion marker."""
