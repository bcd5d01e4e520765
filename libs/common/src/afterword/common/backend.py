"""Selects the storage adapters. Google's clients are imported only for `AFTERWORD_BACKEND=gcp`."""

from dataclasses import dataclass

from afterword.common.blobs import BlobStore
from afterword.common.blobs.embedded import FileBlobStore
from afterword.common.blobs.locations import open_buckets
from afterword.common.crypto import get_cipher
from afterword.common.errors import StartupError
from afterword.common.events import EventBus
from afterword.common.events.embedded import SqliteEventBus
from afterword.common.settings import StorageSettings
from afterword.common.store import Document, DocumentStore, Transaction, run_transaction
from afterword.common.store.embedded import SqliteDocumentStore

FORMAT_VERSION = 2
"""The version of everything that we store, apart from Omi's own layouts."""
FORMAT_STAMP_PATH = "afterword/format"
UPGRADED_FROM = "upgraded_from"
"""The stamp's field for the format that the store had before its last upgrade."""


@dataclass(frozen=True)
class Backend:
    documents: DocumentStore
    events: EventBus
    blobs: BlobStore

    async def close(self) -> None:
        await self.events.close()
        await self.blobs.close()
        await self.documents.close()


def open_backend(settings: StorageSettings) -> Backend:
    if settings.backend == "embedded":
        data_directory = settings.data.expanduser()
        return Backend(
            SqliteDocumentStore(data_directory / "documents.db"),
            SqliteEventBus(data_directory / "events.db"),
            FileBlobStore(data_directory / "blobs"),
        )
    try:
        from google.auth.exceptions import DefaultCredentialsError

        from afterword.common.blobs.gcs import GcsBlobStore
        from afterword.common.events.pubsub import PubSubEventBus
        from afterword.common.store.firestore import FirestoreDocumentStore
    except ImportError:
        raise StartupError("AFTERWORD_BACKEND=gcp needs Google's clients: install the `gcp` extra") from None
    try:
        return Backend(
            FirestoreDocumentStore(settings.project, settings.firestore_emulator),
            PubSubEventBus(settings.project, settings.pubsub_emulator),
            open_buckets(settings, lambda name: GcsBlobStore(settings.project, name, settings.storage_emulator)),
        )
    except DefaultCredentialsError:
        raise StartupError("AFTERWORD_BACKEND=gcp needs Google credentials or the *_EMULATOR_HOST variables") from None


async def ensure_format_stamp(documents: DocumentStore, encryption_secret: str) -> None:
    """Write the stamp of a new store, or verify the existing stamp and upgrade it to `FORMAT_VERSION`."""

    async def write_stamp(tx: Transaction) -> None:
        if stamp := await tx.get(FORMAT_STAMP_PATH):
            verify_format_stamp(stamp.data, encryption_secret)
            if stamp.data["version"] < FORMAT_VERSION:
                tx.update(FORMAT_STAMP_PATH, {"version": FORMAT_VERSION, UPGRADED_FROM: stamp.data["version"]})
        else:
            tx.put(
                FORMAT_STAMP_PATH, {"version": FORMAT_VERSION, "secret_check": _compute_secret_check(encryption_secret)}
            )

    await run_transaction(documents, write_stamp)


def verify_format_stamp(stamp: Document, encryption_secret: str) -> None:
    """Raises StartupError if `stamp` has a later format, or was written with another `encryption_secret`."""
    if stamp["version"] > FORMAT_VERSION:
        raise StartupError(f"The data has format {stamp['version']}, which needs a later release of Afterword")
    if stamp["secret_check"] != _compute_secret_check(encryption_secret):
        raise StartupError("ENCRYPTION_SECRET is not the one that this data was stored with")


def _compute_secret_check(encryption_secret: str) -> str:
    return get_cipher(encryption_secret, FORMAT_STAMP_PATH).compute_digest(FORMAT_STAMP_PATH)
