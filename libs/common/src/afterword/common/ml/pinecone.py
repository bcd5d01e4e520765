"""The Pinecone index in which Omi kept embeddings, through its data-plane REST API. We never add to it."""

from collections.abc import Iterable
from enum import StrEnum
from http import HTTPStatus
from itertools import batched
from typing import Any, Self
from uuid import uuid4

from pydantic import Field, model_validator

from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.background.jobs import Job
from afterword.common.errors import UnavailableError
from afterword.common.resources import ResourceOwner
from afterword.common.settings import EnvSettings

API_VERSION = "2026-10"
CALL_TIMEOUT_SECONDS = 20
DELETE_BATCH_SIZE = 1000
DELETE_VECTORS_JOB = "pinecone.delete"


class Namespace(StrEnum):
    CONVERSATIONS = "ns1"
    MEMORIES = "ns2"
    TRANSCRIPT_CHUNKS = "ns_tchunks"
    TASKS = "ns4"


class PineconeSettings(EnvSettings):
    """Omi's old vectors. Every service needs these."""

    pinecone_url: str = Field("", pattern=r"^https?://")
    """The host of Omi's Pinecone index, as a URL. When set, deletes remove the old vectors there."""
    pinecone_api_key: str = Field("", repr=False)
    """Its API key."""

    @model_validator(mode="after")
    def _require_api_key(self) -> Self:
        if self.pinecone_url and not self.pinecone_api_key:
            raise ValueError("Pinecone needs both AFTERWORD_PINECONE_URL and AFTERWORD_PINECONE_API_KEY")
        return self


def build_account_filter(uid: str) -> dict[str, Any]:
    """A filter by metadata and not by id, since one uid can be the prefix of another."""
    return {"uid": {"$eq": uid}}


class PineconeClient:
    """Every failure raises UnavailableError."""

    def __init__(self, settings: PineconeSettings) -> None:
        import httpx  # Slow to import, and most servers never need it.

        self._http = httpx.AsyncClient()
        self._http_error = httpx.HTTPError
        self._settings = settings
        self.close = self._http.aclose

    async def call_operation(self, operation: str, body: dict[str, Any], seconds: float = CALL_TIMEOUT_SECONDS) -> Any:
        headers = {"Api-Key": self._settings.pinecone_api_key, "X-Pinecone-Api-Version": API_VERSION}
        url = f"{self._settings.pinecone_url.rstrip('/')}/{operation}"
        # A delete answers 404 when its namespace does not exist, and then no vector is left to delete.
        return await self.post_json(url, headers, body, seconds, ignore_not_found=operation == "vectors/delete")

    async def post_json(
        self, url: str, headers: dict[str, str], body: dict[str, Any], seconds: float, *, ignore_not_found: bool = False
    ) -> Any:
        """POST `body` to the index or to the embedding API, with a timeout of `seconds`, and return the JSON reply."""
        try:
            response = await self._http.post(url, headers=headers, json=body, timeout=seconds)
            if ignore_not_found and response.status_code == HTTPStatus.NOT_FOUND:
                return {}
            return response.raise_for_status().json()
        except (self._http_error, ValueError) as error:
            raise UnavailableError("The vector index is unavailable") from error

    async def delete_by_ids(self, namespace: str, vector_ids: Iterable[str]) -> None:
        for batch in batched(vector_ids, DELETE_BATCH_SIZE):
            await self.call_operation("vectors/delete", {"namespace": namespace, "ids": batch})

    async def delete_by_filter(self, namespace: str, uid: str, field: str, values: Iterable[str]) -> None:
        """Delete the vectors of `uid` whose metadata `field` is one of `values`."""
        for batch in batched(values, DELETE_BATCH_SIZE):
            condition = build_account_filter(uid) | {field: {"$in": batch}}
            await self.call_operation("vectors/delete", {"namespace": namespace, "filter": condition})

    async def delete_user(self, uid: str) -> None:
        """Delete in every namespace. Index statistics are eventually consistent, so `Namespace` is always included."""
        reported_namespaces = (await self.call_operation("describe_index_stats", {})).get("namespaces", {})
        for namespace in dict.fromkeys([*reported_namespaces, *map(str, Namespace)]):
            await self.call_operation("vectors/delete", {"namespace": namespace, "filter": build_account_filter(uid)})


class VectorDeleter:
    """Deletes vectors in a job of its own, so that a Pinecone outage never delays deleting rows.

    Register `handle_delete_vectors` for `DELETE_VECTORS_JOB`. If `pinecone` is None, nothing is enqueued.
    """

    def __init__(self, pinecone: PineconeClient | None) -> None:
        self.pinecone = pinecone

    def enqueue_deletion(
        self,
        tx: AccountTransaction,
        namespace: Namespace,
        *,
        vector_ids: Iterable[str] = (),
        field: str = "",
        values: Iterable[str] = (),
    ) -> None:
        """After `tx` commits, delete `vector_ids`, and the account's vectors whose metadata `field` is in `values`."""
        payload = {"namespace": str(namespace), "vector_ids": list(vector_ids), "field": field, "values": list(values)}
        if self.pinecone and (payload["vector_ids"] or payload["values"]):
            tx.enqueue_job(DELETE_VECTORS_JOB, payload, key=uuid4().hex)

    async def handle_delete_vectors(self, job: Job) -> None:
        if self.pinecone:
            namespace = job.payload["namespace"]
            payload = job.payload
            await self.pinecone.delete_by_ids(namespace, payload["vector_ids"])
            await self.pinecone.delete_by_filter(namespace, job.owner.uid, payload["field"], payload["values"])


def create_pinecone_client(owner: ResourceOwner) -> PineconeClient | None:
    """Return a client that is closed when `owner` stops, or None if `AFTERWORD_PINECONE_URL` is unset."""
    settings = PineconeSettings.from_env(owner.env)
    if not settings.pinecone_url:
        return None
    pinecone = PineconeClient(settings)
    owner.resources.push_async_callback(pinecone.close)
    return pinecone
